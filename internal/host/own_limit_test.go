package host

import (
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOwnLimitIsNamedThroughWrappedErrors(t *testing.T) {
	for want, err := range map[string]error{
		"nofile": &net.OpError{Op: "dial", Err: os.NewSyscallError("socket", syscall.EMFILE)},
		"nproc":  &os.PathError{Op: "fork/exec", Path: "/bin/true", Err: syscall.EAGAIN},
		"memory": syscall.ENOMEM,
	} {
		sentence, reached := OwnLimit(err)
		assert.True(t, reached, want)
		assert.Contains(t, sentence, want)
	}
	for _, err := range []error{nil, os.ErrNotExist, syscall.ECONNREFUSED} {
		_, reached := OwnLimit(err)
		assert.False(t, reached, err)
	}
}
