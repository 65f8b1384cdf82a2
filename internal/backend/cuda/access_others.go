//go:build !linux

package cuda

func hasAccess(string) bool { return false }
