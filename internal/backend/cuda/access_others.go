//go:build !linux

package cuda

func mayOpen(string) bool { return false }
