// Package e2e tests the built collector from outside, as its users meet it. Its
// tests need `make build`.
package e2e
