package cuda

import "golang.org/x/sys/unix"

// mayOpen also asks the device cgroup, and unlike opening it does not start the GPU.
func mayOpen(node string) bool { return unix.Access(node, unix.R_OK|unix.W_OK) == nil }
