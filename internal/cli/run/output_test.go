//go:build unix

package run

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// copyTo returns an output that copies both streams to one file, and the count of the bytes that it has read.
func copyTo(t *testing.T, destination *os.File) (*output, *atomic.Uint64) {
	t.Helper()
	messages := newMessages(io.Discard)
	t.Cleanup(messages.close)
	t.Cleanup(func() { destination.Close() })
	o := newOutput(destination, destination, messages)
	var count atomic.Uint64
	o.startCopying(func(bytes uint64) { count.Add(bytes) })
	return o, &count
}

func TestOutputKeepsItsOrderAndIsCounted(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	o, count := copyTo(t, file)
	stdout, stderr, err := o.open()
	require.NoError(t, err)
	assert.Same(t, stdout, stderr, "one destination uses one pipe")
	_, err = stdout.WriteString("step 1\n")
	require.NoError(t, err)
	require.NoError(t, stdout.Close())
	o.drain()

	text, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	assert.Equal(t, "step 1\n", string(text))
	assert.EqualValues(t, 7, count.Load())
	assert.False(t, o.lost())
	assert.False(t, o.blocked())
}

func TestWriteErrorIsRecordedAsLostOutput(t *testing.T) {
	readOnly, err := os.Open(os.DevNull)
	require.NoError(t, err)
	o, _ := copyTo(t, readOnly)
	stdout, _, err := o.open()
	require.NoError(t, err)
	_, err = stdout.WriteString("result\n")
	require.NoError(t, err)
	require.NoError(t, stdout.Close())
	o.drain()
	assert.True(t, o.lost())
}

func TestClosedReaderGivesTheCommandABrokenPipe(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	o, _ := copyTo(t, writer)
	stdout, _, err := o.open()
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		_, err = stdout.WriteString("step\n")
		return err != nil
	}, time.Minute, time.Millisecond)
	require.ErrorIs(t, err, syscall.EPIPE)
	require.NoError(t, stdout.Close())
	o.drain()
	assert.True(t, o.blocked())
	assert.False(t, o.lost())
}

func TestOutputOfAnEarlierStartIsCopiedButNotCounted(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	o := newOutput(file, file, nil)
	for _, text := range []string{"saving\n", "step\n"} {
		stdout, _, err := o.open()
		require.NoError(t, err)
		_, err = stdout.WriteString(text)
		require.NoError(t, errors.Join(err, stdout.Close()))
	}
	var count uint64
	o.startCopying(func(bytes uint64) { count += bytes })
	o.drain()
	text, err := os.ReadFile(file.Name())
	require.NoError(t, errors.Join(err, file.Close()))
	assert.Equal(t, "saving\nstep\n", string(text))
	assert.EqualValues(t, len("step\n"), count)
}
