// Package tony holds what is built into the binary: the default configuration, and the build's own description.
package tony

import _ "embed"

// DefaultXML is tony-default.xml, which lists every key with its default.
//
//go:embed tony-default.xml
var DefaultXML string
