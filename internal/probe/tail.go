package probe

import (
	"regexp"
	"strings"
	"unicode"
)

// What is kept has room for a crash's registers, and what is shown is of the lines before them.
const keptSize, shownSize = 2048, 256

var register = regexp.MustCompile(`(?m)^\w{1,6} +0x[0-9a-f]+$`)

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-keptSize):]
	return len(p), nil
}

// String returns the last words as one printable line.
func (t *tail) String() string {
	said := strings.TrimSpace(register.ReplaceAllString(string(*t), ""))
	said = strings.ToValidUTF8(said[max(0, len(said)-shownSize):], " ")
	return strings.Join(strings.FieldsFunc(said, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
