//go:build !linux

package tester

func preferNUMANode(int) {}
