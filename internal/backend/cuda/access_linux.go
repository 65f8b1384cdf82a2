package cuda

import "golang.org/x/sys/unix"

// hasAccess includes the device cgroup's rules. Unlike opening the file, it does not start the GPU.
func hasAccess(node string) bool { return unix.Access(node, unix.R_OK|unix.W_OK) == nil }
