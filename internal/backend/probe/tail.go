package probe

import (
	"bytes"
	"strings"
	"unicode"
)

const tailSize = 256

// traceback is the start of the stack trace that the Go runtime prints after a crash's cause.
var traceback = []byte("\n\ngoroutine ")

// tail keeps the end of what is written to it, up to a traceback.
type tail struct {
	text  []byte
	ended bool
}

func (t *tail) Write(p []byte) (int, error) {
	if !t.ended {
		t.text, _, t.ended = bytes.Cut(append(t.text, p...), traceback)
		t.text = t.text[max(0, len(t.text)-tailSize):]
	}
	return len(p), nil
}

// String returns the text as one printable line.
func (t *tail) String() string {
	words := strings.FieldsFunc(strings.ToValidUTF8(string(t.text), " "), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return strings.Join(words, " ")
}
