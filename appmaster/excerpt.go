package appmaster

import (
	"tony/internal/api"
	"tony/internal/plaintext"
)

const (
	maxLineLength = 500
	// maxReadLength leaves whole the long lines in which libraries bury their reasons.
	maxReadLength = 4000
)

// excerpt cuts stderr down to the n lines that say most, as a terminal would have left them, in
// printable text. It reads the command's last words first, so that n decides only what is shown.
func excerpt(stderr string, n int) (string, *api.LastWords) {
	words, shown := api.ReadStderr(plaintext.Render(stderr, maxReadLength), n)
	return plaintext.Render(shown, maxLineLength), &words
}
