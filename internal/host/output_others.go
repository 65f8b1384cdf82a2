//go:build !linux

package host

import (
	"errors"
	"os"
)

// OpenOutput is implemented on Linux only.
func (Root) OpenOutput(Instance, uint32) (*os.File, error) { return nil, ErrNoOutputFile }

// Usage is implemented on Linux only.
func (Root) Usage(int32) (Usage, error) { return Usage{}, errors.ErrUnsupported }
