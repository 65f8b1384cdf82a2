// Package integration tests the receiver through its factory, in the test's own process, on stand-in drivers.
package integration
