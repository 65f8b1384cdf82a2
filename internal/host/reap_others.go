//go:build !unix

package host

func reap(int32) bool { return false }
