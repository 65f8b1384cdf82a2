//go:build !linux

package filestorage

func releasePages(uintptr, int64) {}
