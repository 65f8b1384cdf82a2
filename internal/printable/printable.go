// Package printable makes untrusted text safe for terminals and logs.
package printable

import (
	"strings"
	"unicode"
)

// Text replaces each character that is not printable with a question mark. The
// result is one line, and has no terminal escape sequences.
func Text(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}
