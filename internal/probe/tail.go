package probe

import (
	"strings"
	"unicode"
)

const tailSize = 256

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-tailSize):]
	return len(p), nil
}

// String returns the text as one printable line.
func (t *tail) String() string {
	words := strings.FieldsFunc(strings.ToValidUTF8(string(*t), " "), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return strings.Join(words, " ")
}
