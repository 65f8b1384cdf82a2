package rdma

import (
	"bytes"
	"errors"
	"strconv"
	"syscall"
)

// errRefused means that a file has answered EINVAL and nothing else.
var errRefused = errors.New("the card's firmware does not allow this file to be read")

// numberFile is a file whose text starts with a number, such as "4: ACTIVE" or "2.5 Gb/sec (1X SDR)".
type numberFile struct {
	openFile
	answered, refused bool
}

// number does not ask again after a refusal. The management ports of B200's switches refuse, and the kernel logs each attempt.
func (f *numberFile) number() (float64, error) {
	if f.refused {
		return 0, errRefused
	}
	text, err := f.read()
	if errors.Is(err, syscall.EINVAL) && !f.answered {
		f.refused = true
		return 0, errRefused
	}
	if err != nil {
		return 0, err
	}
	f.answered = true
	if end := bytes.IndexAny(text, ": \n"); end >= 0 {
		text = text[:end]
	}
	return strconv.ParseFloat(string(text), 64)
}
