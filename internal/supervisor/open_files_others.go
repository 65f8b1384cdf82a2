//go:build !unix

package supervisor

import "math"

func openFileLimit() int { return math.MaxInt32 }
