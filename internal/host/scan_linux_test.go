package host

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const firstFakePID = 10

// fakeHost returns a root with a number of processes that all run /bin/worker.
func fakeHost(tb testing.TB, processes int) Root {
	root := Root(telemetrytest.Tree(tb, tb.TempDir(), map[string]string{"proc/stat": "btime 1\n"}))
	require.NoError(tb, os.Symlink("2", root.Path("proc/self")))
	for i := range processes {
		writeProcess(tb, root, firstFakePID+i, "worker")
	}
	return root
}

func writeProcess(tb testing.TB, root Root, pid int, name string) {
	dir := fmt.Sprint("proc/", pid)
	files := map[string]string{
		dir + "/comm":    name + "\n",
		dir + "/cmdline": fmt.Sprintf("/bin/%s\x00--rank\x00%d\x00", name, pid),
		dir + "/status":  "Uid:\t1000\t1000\t1000\t1000\n",
	}
	maps.Copy(files, fakeProcess(pid, pid, "S"))
	telemetrytest.Tree(tb, string(root), files)
}

func TestScanReadsEachFileOnce(t *testing.T) {
	root := fakeHost(t, 3)
	scan := root.Scan()
	selectors := []Selector{
		{Executable: "worker"}, {Executable: "/bin/worker"}, {Arguments: regexp.MustCompile(`worker --rank \d+$`)}, {User: "1000"}, {Cgroup: "/jobs"},
	}
	// The files are removed after the first round, so a second read would find nothing.
	for range 2 {
		for i := range selectors {
			pids, err := scan.Find(&selectors[i])
			require.NoError(t, err)
			assert.Equal(t, []int32{10, 11, 12}, pids, "%+v", selectors[i])
		}
		require.NoError(t, os.RemoveAll(root.Path("proc")))
	}
}

func TestCgroupMatchesWholePathElements(t *testing.T) {
	scan := fakeHost(t, 1).Scan()
	for cgroup, want := range map[string]int{"/jobs/a": 1, "/jobs/": 1, "/sys/fs/cgroup/jobs": 1, "/job": 0, "/jobs/a/b": 0, "/sys/fs/cgroup/": 0} {
		pids, err := scan.Find(&Selector{Cgroup: cgroup})
		require.NoError(t, err)
		assert.Len(t, pids, want, cgroup)
	}
}

func TestFollowersShareOneScanPerPollInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rounds = 5
		scanner := fakeHost(t, 20).NewScanner()
		followers := make([]*Follower, 100)
		for i := range followers {
			followers[i] = scanner.Follow(&Selector{Executable: fmt.Sprint("absent-", i)}, true, nil)
		}
		scans := map[*Scan]bool{}
		for range rounds {
			// The polls are spread evenly over the interval.
			for _, follower := range followers {
				time.Sleep(50 * time.Millisecond)
				_, err := follower.Poll(time.Time{})
				require.NoError(t, err)
				scans[scanner.latest] = true
			}
		}
		assert.Len(t, scans, rounds)
	})
}

func TestSharedScanIsNotTrustedWhenItIsOutOfDate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := fakeHost(t, 1)
		scanner := root.NewScanner()
		poll := func(name string, scannedAfter time.Time) int32 {
			observation, err := scanner.Follow(&Selector{Executable: name}, false, nil).Poll(scannedAfter)
			require.NoError(t, err)
			return observation.Instance.PID
		}
		require.Zero(t, poll("trainer", time.Time{}))

		time.Sleep(time.Second)
		writeProcess(t, root, firstFakePID, "trainer")
		assert.Zero(t, poll("worker", time.Time{}), "the pid matched during the scan, but belongs to another program now")
		assert.Zero(t, poll("trainer", time.Time{}), "the shared scan is older than the process")
		assert.EqualValues(t, firstFakePID, poll("trainer", time.Now()))
	})
}

// BenchmarkPollWithNoMatch measures one poll of every selector. The larger size has ten times the selectors and ten times the processes.
func BenchmarkPollWithNoMatch(b *testing.B) {
	for _, size := range []struct{ selectors, processes int }{{10, 500}, {100, 5000}} {
		root := fakeHost(b, size.processes)
		for _, key := range []string{"executable", "arguments"} {
			b.Run(fmt.Sprintf("%s/%d selectors, %d processes", key, size.selectors, size.processes), func(b *testing.B) {
				scanner := root.NewScanner()
				followers := make([]*Follower, size.selectors)
				for i := range followers {
					selector := &Selector{Executable: fmt.Sprint("absent-", i)}
					if key == "arguments" {
						selector = &Selector{Arguments: regexp.MustCompile(fmt.Sprintf(`train\.py .*--job %d`, i))}
					}
					followers[i] = scanner.Follow(selector, false, nil)
				}
				for b.Loop() {
					for _, follower := range followers {
						_, err := follower.Poll(time.Time{})
						require.NoError(b, err)
					}
				}
			})
		}
	}
}

func TestPatternIsMatchedOnlyAgainstNewCommandLines(t *testing.T) {
	root := fakeHost(t, 3)
	history := newArgumentHistory()
	var results patternResults
	search := func(pattern string) []int32 {
		pids, err := root.scanWith(history).search(&Selector{Arguments: regexp.MustCompile(pattern)}, &results)
		require.NoError(t, err)
		return pids
	}
	for range 2 {
		require.Equal(t, []int32{10}, search("rank 10"))
	}
	// This pattern matches every line, so the result shows which lines were tested.
	assert.Equal(t, []int32{10}, search("rank"))
	writeProcess(t, root, 11, "trainer")
	writeProcess(t, root, 13, "worker")
	assert.Equal(t, []int32{10, 11, 13}, search("rank"))
}

func TestProcessThatCannotBeReadIsNotRuledOut(t *testing.T) {
	for readErr, want := range map[error]error{syscall.EMFILE: syscall.EMFILE, syscall.EACCES: errExecutablesHidden, syscall.ENOENT: nil} {
		scan := fakeHost(t, 2).Scan()
		processes, err := scan.list()
		require.NoError(t, err)
		_, _ = processes[1].executable.get(func() (string, error) { return "", readErr })
		_, err = scan.Find(&Selector{Executable: "/opt/trainer"})
		require.ErrorIs(t, err, want)
		_, err = scan.Find(&Selector{Executable: "/opt/trainer", User: "1001"})
		require.NoError(t, err, "another field rules the process out")
	}
}

func TestFileInAPrivateTmpIsHiddenAndNotMissing(t *testing.T) {
	root := Root(telemetrytest.Tree(t, t.TempDir(), map[string]string{
		"proc/self/mountinfo": "91 80 8:1 /tmp/systemd-private-0a-devicehealth.service-x/tmp /tmp rw - ext4 /dev/sda1 rw\n",
	}))
	require.ErrorIs(t, checkNotInPrivateTmp(root, "/tmp/job.pid"), os.ErrPermission)
	require.NoError(t, checkNotInPrivateTmp(root, "/data/tmp/job.pid"))
}
