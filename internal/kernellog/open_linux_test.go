package kernellog

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// follow runs a reader until the test ends, and returns a function that waits for its next message.
func follow(t *testing.T, r *Reader) (expect func(code string, replayed bool)) {
	messages := make(chan Message, 100)
	ended := make(chan error, 1)
	go func() { ended <- r.Run(t.Context(), func(m Message) { messages <- m }) }()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	return func(code string, replayed bool) {
		t.Helper()
		select {
		case m := <-messages:
			assert.Equal(t, code, m.Code)
			assert.Equal(t, replayed, m.Replayed, code)
		case <-time.After(time.Minute):
			require.Fail(t, "no message", code)
		}
	}
}

func open(tb testing.TB, path string) *Reader {
	tb.Helper()
	r, err := Open(path, bootTime)
	require.NoError(tb, err)
	return r
}

func appendTo(t *testing.T, path, data string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(t, err)
	_, err = file.WriteString(data)
	require.NoError(t, err)
	require.NoError(t, file.Close())
}

func newFIFO(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kmsg")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	return path
}

func TestRegularFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "kmsg")
		appendTo(t, path, kernelRecord(1, xid(62))+kernelRecord(2, xid(45)))
		r := open(t, path)
		appendTo(t, path, kernelRecord(3, xid(31)))
		expect := follow(t, r)
		expect("62", true)
		expect("45", true)
		expect("31", false)

		inTwoWrites := kernelRecord(4, xid(119))
		appendTo(t, path, inTwoWrites[:30])
		time.Sleep(time.Second)
		appendTo(t, path, inTwoWrites[30:]+kernelRecord(5, ringTimeout)+"unfinished")
		expect("119", false)
		expect("amd_ring_timeout", false)

		require.NoError(t, os.WriteFile(path, []byte(kernelRecord(1, xid(13))), 0o600))
		expect("13", false)

		require.NoError(t, os.Rename(path, path+".1"))
		time.Sleep(time.Second)
		appendTo(t, path, kernelRecord(1, xid(43)))
		expect("43", false)
	})
}

func TestFIFOIsReadAfterAWriterCloses(t *testing.T) {
	path := newFIFO(t)
	expect := follow(t, open(t, path))
	for i := range 200 {
		appendTo(t, path, kernelRecord(i, xid(31)))
		expect("31", false)
	}
	appendTo(t, path, strings.TrimSpace(kernelRecord(200, xid(48))))
	expect("48", false)
	appendTo(t, path, kernelRecord(201, xid(79)+strings.Repeat("x", 1<<20))+kernelRecord(202, ringTimeout))
	expect("79", false)
	expect("amd_ring_timeout", false)
}

func TestFIFOReplaysBufferedRecords(t *testing.T) {
	path := newFIFO(t)
	writer, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	defer writer.Close()
	appendTo(t, path, kernelRecord(1, xid(62)))
	r := open(t, path)
	appendTo(t, path, kernelRecord(2, xid(31)))
	expect := follow(t, r)
	expect("62", true)
	expect("31", false)
}

func TestFIFOWithoutAWriterUsesNoCPU(t *testing.T) {
	path := newFIFO(t)
	expect := follow(t, open(t, path))
	appendTo(t, path, kernelRecord(1, xid(31)))
	expect("31", false)

	used := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	time.Sleep(300 * time.Millisecond)
	assert.Less(t, used()-before, 60*time.Millisecond)
}

func TestCancellingStopsAReplay(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kmsg")
	appendTo(t, path, strings.Repeat(kernelRecord(1, xid(45)), 1000))
	ctx, cancel := context.WithCancel(t.Context())
	handled := 0
	require.NoError(t, open(t, path).Run(ctx, func(Message) {
		handled++
		cancel()
	}))
	assert.Equal(t, 1, handled)
}

func TestOpenErrorsWrapTheCause(t *testing.T) {
	dir := t.TempDir()
	_, err := Open(filepath.Join(dir, "missing"), bootTime)
	require.ErrorIs(t, err, os.ErrNotExist)
	_, err = Open(dir, bootTime)
	require.ErrorIs(t, err, errNotALog)
	assert.ErrorContains(t, err, dir)
}

func TestOpenWithoutPermission(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may read any file")
	}
	path := filepath.Join(t.TempDir(), "kmsg")
	require.NoError(t, os.WriteFile(path, nil, 0))
	_, err := Open(path, bootTime)
	require.ErrorIs(t, err, os.ErrPermission)
}

func TestFindBacklogEnd(t *testing.T) {
	for name, c := range map[string]struct {
		replies []reply
		want    backlog
		err     error
	}{
		"empty": {replies: []reply{{err: syscall.EAGAIN}}},
		"overwritten meanwhile": {
			replies: []reply{{data: kernelRecord(3, "a")}, {err: syscall.EPIPE}, {data: kernelRecord(9, "b")}, {err: syscall.EAGAIN}},
			want:    backlog{sequence: 10},
		},
		"like /dev/null":   {replies: []reply{{}}, err: errNotALog},
		"every read fails": {replies: []reply{{err: syscall.EINVAL}}, err: errNotALog},
		"forbidden":        {replies: []reply{{err: syscall.EPERM}}, err: os.ErrPermission},
	} {
		reads := 0
		got, err := findBacklogEnd(func(buffer []byte) (int, error) {
			r := c.replies[min(reads, len(c.replies)-1)]
			reads++
			return copy(buffer, r.data), r.err
		})
		require.ErrorIs(t, err, c.err, name)
		assert.Equal(t, c.want, got, name)
	}
}
