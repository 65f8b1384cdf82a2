//go:build !unix

package probe

import "os"

func lineToParent() (*os.File, error) { return os.Stdout, nil }
