package tester

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferNUMANode makes this thread's new memory come from a node. Otherwise the speed
// of a copy would depend on the processor on which the probe happened to start.
func preferNUMANode(node int) {
	const preferred, maxNodes = 1, 64
	if node >= 0 && node < maxNodes {
		mask := uint64(1) << node
		// A container may refuse this, and the test can run without it.
		_, _, _ = unix.Syscall(unix.SYS_SET_MEMPOLICY, preferred, uintptr(unsafe.Pointer(&mask)), maxNodes+1)
	}
}
