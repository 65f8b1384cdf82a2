//go:build !unix

package probe

import "os"

func lineToParent() (in, out *os.File, err error) { return os.Stdin, os.Stdout, nil }
