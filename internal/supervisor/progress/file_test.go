package progress

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func appendTo(tb testing.TB, path, text string) {
	tb.Helper()
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	require.NoError(tb, err)
	defer file.Close()
	_, err = file.WriteString(text)
	require.NoError(tb, err)
}

// increaseReader returns a function that reads the source and returns the increase since the previous read.
func increaseReader(t *testing.T, files *Files) func() int {
	var last uint64
	return func() int {
		t.Helper()
		progress, err := files.Read(t.Context())
		require.NoError(t, err)
		increase := int(progress.Total - last)
		last = progress.Total
		return increase
	}
}

func TestOnlyNewLinesThatMatchCount(t *testing.T) {
	log := filepath.Join(t.TempDir(), "run[1].log")
	appendTo(t, log, "step 1\nstep 2\n")
	increase := increaseReader(t, NewFiles(log, regexp.MustCompile(`^step \d+$`)))
	assert.Zero(t, increase(), "lines from before the first read do not count")

	for _, c := range []struct {
		text string
		want int
	}{
		{"", 0},
		{"waiting for a peer\n", 0},
		{"step 3\r\nstep 4\n", 2},
		{"ste", 0},
		{"p 5\n", 1},
		{"\rstep 6\rstep 7\rstep 8", 2},
		{strings.Repeat("x", 3*chunkSize) + "\nstep 9\n", 1},
		{strings.Repeat("step 10\n", 50_000), 50_000},
	} {
		appendTo(t, log, c.text)
		assert.Equal(t, c.want, increase(), "%.30q", c.text)
	}

	require.NoError(t, os.Rename(log, log+".1"))
	appendTo(t, log, "step 11\n")
	assert.Equal(t, 2, increase(), "the rotation and the line")
	require.NoError(t, os.Truncate(log, 0))
	assert.Equal(t, 1, increase())
	assert.Zero(t, increase())
}

func TestWithoutAPatternAnyChangeCounts(t *testing.T) {
	dir := t.TempDir()
	files := NewFiles(dir+"/*.ckpt", nil)
	progress, err := files.Read(t.Context())
	require.ErrorIs(t, err, os.ErrNotExist)
	assert.Equal(t, watchdog.WorkUnknown, progress.Work)

	increase := increaseReader(t, files)
	appendTo(t, dir+"/1.ckpt", "a")
	assert.Equal(t, 1, increase())
	appendTo(t, dir+"/other.txt", "a")
	assert.Zero(t, increase())
	past := time.Now().Add(-time.Hour)
	require.NoError(t, os.Chtimes(dir+"/1.ckpt", past, past))
	assert.Equal(t, 1, increase(), "a touch, even by a clock that was set back")
	appendTo(t, dir+"/2.ckpt", "a")
	assert.Equal(t, 1, increase())
	require.NoError(t, os.Remove(dir+"/1.ckpt"))
	assert.Zero(t, increase())
}

func BenchmarkMatchLines(b *testing.B) {
	log := filepath.Join(b.TempDir(), "log")
	text := strings.Repeat("2027-01-02 10:00:00 INFO rank=3 step 1234 loss=2.3456 lr=0.0003 tokens/s=123456\n", 100_000)
	appendTo(b, log, text)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		files := NewFiles(log, regexp.MustCompile(`step \d+`))
		files.known = map[string]*position{}
		_, err := files.Read(b.Context())
		require.NoError(b, err)
	}
}
