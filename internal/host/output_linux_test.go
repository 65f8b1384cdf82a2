package host

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestOutputIsOpenedOnlyIfItsUserCouldReadIt(t *testing.T) {
	dir, owner := t.TempDir(), uint32(os.Getuid())
	require.NoError(t, os.WriteFile(dir+"/private", []byte("text"), 0o600))
	require.NoError(t, os.WriteFile(dir+"/public", []byte("text"), 0o600))
	require.NoError(t, os.Chmod(dir+"/public", 0o644))
	require.NoError(t, os.Symlink("private", dir+"/link"))
	require.NoError(t, unix.Mkfifo(dir+"/fifo", 0o600))
	for _, c := range []struct {
		path     string
		flag     int
		uid      uint32
		readable bool
	}{
		{dir + "/private", os.O_WRONLY, owner, true},
		{dir + "/public", os.O_WRONLY, owner + 1, true},
		{dir + "/private", os.O_WRONLY, owner + 1, false},
		{dir + "/link", unix.O_PATH, owner + 1, false},
		{dir + "/link", unix.O_PATH | unix.O_NOFOLLOW, owner, false},
		{dir + "/fifo", os.O_RDWR, owner, false},
		{dir, os.O_RDONLY, owner, false},
		{os.DevNull, os.O_WRONLY, owner, false},
		{"/proc/self/maps", os.O_RDONLY, owner, false},
	} {
		output, err := os.OpenFile(c.path, c.flag, 0)
		require.NoError(t, err)
		job := exec.Command("sleep", "600")
		job.Stdout = output
		require.NoError(t, job.Start())
		t.Cleanup(func() {
			_ = job.Process.Kill()
			_ = job.Wait()
		})
		process, err := localRoot.Instance(int32(job.Process.Pid))
		require.NoError(t, errors.Join(err, output.Close()))

		file, err := localRoot.OpenOutput(process, c.uid)
		if c.readable && assert.NoError(t, err, c) {
			text, _ := io.ReadAll(file)
			assert.Equal(t, "text", string(text), c)
			require.NoError(t, file.Close())
		} else {
			require.ErrorIs(t, err, ErrNoOutputFile, c)
		}
		_, err = localRoot.OpenOutput(Instance{PID: process.PID, Start: process.Start + 1}, c.uid)
		require.ErrorIs(t, err, ErrNoOutputFile, "the pid was reused")
	}
}
