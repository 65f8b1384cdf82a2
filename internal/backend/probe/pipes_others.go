//go:build !unix

package probe

import "os"

func pipesToParent() (in, out *os.File, err error) { return os.Stdin, os.Stdout, nil }
