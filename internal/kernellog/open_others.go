//go:build !linux

package kernellog

import (
	"errors"
	"fmt"
)

func openStream(path string) (stream, backlog, error) {
	return nil, backlog{}, fmt.Errorf("%s can be read only on Linux: %w", path, errors.ErrUnsupported)
}
