package progress

import (
	"os"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestWhatCannotShowProgressIsUnknown(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(dir+"/fifo", 0o600))
	step := regexp.MustCompile("step")
	for _, files := range []*Files{NewFiles(dir+"/fifo", nil), NewFiles(dir+"/*", step), NewFiles(os.DevNull, nil), NewFiles(dir, step)} {
		progress, err := files.Read(t.Context())
		require.ErrorContains(t, err, "is not a regular file")
		assert.Equal(t, watchdog.WorkUnknown, progress.Work)
	}

	appendTo(t, dir+"/log", "")
	increase := increaseReader(t, NewFiles(dir+"/*", step))
	increase()
	appendTo(t, dir+"/log", "step\n")
	assert.Equal(t, 1, increase(), "a FIFO beside a log does not hide it")
}

func TestDirectoryThatCannotBeListedMayHideProgress(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(dir+"/old", 0o700))
	appendTo(t, dir+"/old/1.log", "")
	files := NewFiles(dir+"/*/*.log", nil)
	increaseReader(t, files)()
	require.NoError(t, os.Symlink("loop", dir+"/loop"))
	progress, err := files.Read(t.Context())
	require.ErrorIs(t, err, syscall.ELOOP)
	assert.Equal(t, watchdog.WorkUnknown, progress.Work)
}
