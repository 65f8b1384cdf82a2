package client

import (
	"errors"
	"net"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestDialWaitsWhileTheSocketsQueueIsFull(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	defer syscall.Close(listener)
	require.NoError(t, errors.Join(syscall.Bind(listener, &syscall.SockaddrUnix{Name: socket}), syscall.Listen(listener, 0)))
	first, err := net.Dial("unix", socket)
	require.NoError(t, err)
	defer first.Close()

	synctest.Test(t, func(t *testing.T) {
		go func() {
			synctest.Wait()
			accepted, _, _ := syscall.Accept(listener)
			_ = syscall.Close(accepted)
		}()
		second, err := dial(t.Context(), socket)
		require.NoError(t, err)
		require.NoError(t, second.Close())
	})
}
