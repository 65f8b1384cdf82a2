package filestorage

import "golang.org/x/sys/unix"

// releasePages unmaps the pages of the file that have been read, so that a long queue does not count as the
// collector's memory. They stay in the page cache.
func releasePages(address uintptr, size int64) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, address, uintptr(size), unix.MADV_DONTNEED) // A failure only costs memory.
}
