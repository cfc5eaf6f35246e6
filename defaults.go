// Package tony holds the files that live at the root of the repository and are built into the binary.
package tony

import _ "embed"

// DefaultXML is tony-default.xml: every key, with its default and its meaning.
//
//go:embed tony-default.xml
var DefaultXML string
