// Package e2e tests the built executables from outside, as users run them. Run `make build` before these tests.
package e2e
