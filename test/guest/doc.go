// Package guest tests the built executables on a real Linux kernel, in an emulated machine with no network. Run it with make test-system.
package guest
