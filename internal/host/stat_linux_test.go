package host

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestStatAgreesWithProcfs(t *testing.T) {
	line := "7 (a) S 1 (b\n) D 11 12 13 0 -1 4194560 1 2 3 4 250 75 0 0 -2 0 9 0 12345 4096 33" + strings.Repeat(" 18446744073709551615", 13) + strings.Repeat(" 0", 14) + " 256\n"
	root := Root(telemetrytest.Tree(t, t.TempDir(), map[string]string{"proc/7/stat": line}))
	fs, err := procfs.NewFS(root.Path("proc"))
	require.NoError(t, err)
	process, err := fs.Proc(7)
	require.NoError(t, err)
	want, err := process.Stat()
	require.NoError(t, err)

	got, err := root.Stat(7)
	require.NoError(t, err)
	assert.Equal(t, Stat{
		Name: want.Comm, State: want.State[0], Parent: int32(want.PPID), Group: int32(want.PGRP), Session: int32(want.Session),
		User: 2.5, System: 0.75, Threads: want.NumThreads, Start: want.Starttime, Resident: uint64(want.ResidentMemory()), waitStatus: 256,
	}, got)
}

func TestOnlyAMissingProcessDoesNotExist(t *testing.T) {
	root := Root(telemetrytest.Tree(t, t.TempDir(), map[string]string{"proc/1/stat": "", "proc/2/stat": "2 (a) S 1", "proc/3/stat": "3 )a( S"}))
	for pid := range int32(3) {
		_, err := root.Stat(pid + 1)
		require.ErrorContains(t, err, "is incomplete")
	}
	_, err := root.Stat(4)
	require.ErrorIs(t, err, os.ErrNotExist)
	_, err = Root(t.TempDir()).Stat(4)
	require.Error(t, err)
	assert.NotErrorIs(t, err, os.ErrNotExist)
}

func TestStartTimeSurvivesAStepOfTheClock(t *testing.T) {
	root := Root(telemetrytest.HostRunning(t, nil))
	telemetrytest.Tree(t, string(root), map[string]string{"proc/7/stat": "7 (a) S" + strings.Repeat(" 0", 18) + " 150 0 0"})
	before, err := root.startTime(t.Context(), 7)
	require.NoError(t, err)
	assert.Equal(t, 500*time.Millisecond, time.Duration(before.Nanosecond()))

	telemetrytest.Tree(t, string(root), map[string]string{"proc/stat": "btime 1800000000\n", "proc/uptime": "5000.0 5000.0\n"})
	after, err := root.startTime(t.Context(), 7)
	require.NoError(t, err)
	assert.Equal(t, before, after)
}
