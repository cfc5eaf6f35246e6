package appmaster

import "tony/internal/plaintext"

const maxLineLength = 500

// excerpt returns the last n lines as a terminal would have left them, in printable text.
func excerpt(text string, n int) string {
	return plaintext.Tail(plaintext.Render(text, maxLineLength), n)
}
