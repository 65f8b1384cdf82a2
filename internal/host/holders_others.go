//go:build !linux

package host

import (
	"errors"
	"regexp"
)

// Holders is implemented on Linux only.
func (Root) Holders(*regexp.Regexp) ([]Holder, error) { return nil, errors.ErrUnsupported }
