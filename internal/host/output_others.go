//go:build !linux

package host

import (
	"errors"
	"os"
	"time"
)

// OpenOutput is implemented on Linux only.
func (Root) OpenOutput(Instance, uint32) (*os.File, error) { return nil, ErrNoOutputFile }

// Created is implemented on Linux only.
func Created(*os.File) time.Time { return time.Time{} }

// Usage is implemented on Linux only.
func (Root) Usage(int32) (Usage, error) { return Usage{}, errors.ErrUnsupported }
