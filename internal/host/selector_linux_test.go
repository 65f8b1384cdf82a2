package host

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestSelectors(t *testing.T) {
	uniqueArgument := fmt.Sprint("600.", os.Getpid())
	child := exec.Command("sleep", uniqueArgument)
	child.Args[0] = child.Path
	require.NoError(t, child.Start())
	t.Cleanup(func() { require.Error(t, errors.Join(child.Process.Kill(), child.Wait())) })
	pid := int32(child.Process.Pid)
	ours := regexp.MustCompile(regexp.QuoteMeta(uniqueArgument) + "$")
	dir := telemetrytest.Tree(t, t.TempDir(), map[string]string{"job.pid": fmt.Sprintf(" %d\r\nmore\n", pid), "empty.pid": "", "bad.pid": "-1\n"})
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "fifo.pid"), 0o600))
	require.Eventually(t, func() bool {
		found, _ := Root("/").Scan().Find(&Selector{Arguments: ours})
		return len(found) == 1
	}, time.Minute, time.Millisecond)

	for name, c := range map[string]struct {
		selector Selector
		want     []int32
		err      string
	}{
		"name":            {selector: Selector{Executable: "sleep", Arguments: ours}, want: []int32{pid}},
		"path":            {selector: Selector{Executable: child.Path, Arguments: ours}, want: []int32{pid}},
		"another program": {selector: Selector{Executable: "python3", Arguments: ours}},
		"user":            {selector: Selector{Arguments: ours, User: User(fmt.Sprint(os.Getuid()))}, want: []int32{pid}},
		"another user":    {selector: Selector{Arguments: ours, User: User(fmt.Sprint(os.Getuid() + 1))}},
		"pid file":        {selector: Selector{PIDFile: dir + "/job.pid"}, want: []int32{pid}},
		"no pid file yet": {selector: Selector{PIDFile: dir + "/none.pid"}},
		"empty pid file":  {selector: Selector{PIDFile: dir + "/empty.pid"}},
		"bad pid file":    {selector: Selector{PIDFile: dir + "/bad.pid"}, err: "does not begin with a pid"},
		"FIFO":            {selector: Selector{PIDFile: dir + "/fifo.pid"}, err: "not a regular file"},
	} {
		found, err := Root("/").Scan().Find(&c.selector)
		assert.Equal(t, c.want, found, name)
		if c.err == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.err, name)
		}
	}
}
