//go:build linux

package e2e

import (
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// What is still flat. Descriptors, children and series have no such room.
const (
	// The runtime gives the live heap in whole MiB.
	heapRoomMiB = 2
	// The runtime returns memory at its leisure, and keeps the stacks of threads.
	privateRoomMiB = 16
	// passingGoroutines is how many that one function started may be at work just when they are counted.
	passingGoroutines = 1
)

// footprint is what a collector and its probe hold while nothing happens.
type footprint struct {
	after               time.Duration
	heapMiB, children   int
	privateMiB          float64
	descriptors, series []string
}

// deviceSeries is a series of a device.
type deviceSeries struct{ id, series string }

// collections returns the metrics of the next few, and of as many more as it takes for some series to come.
func (s *soak) collections(count int, including ...deviceSeries) *telemetrytest.Recorder {
	recorder := telemetrytest.NewRecorder(s.tb)
	s.ledger.metrics.Store(recorder)
	defer s.ledger.metrics.Store(nil)
	s.await("metrics", func() bool {
		return !slices.ContainsFunc(append(everyGPU(), "cpu", telemetrytest.Host), func(id string) bool { return len(recorder.History(id)) < count })
	})
	for _, a := range including {
		s.await(words(a.series, "of", a.id), func() bool {
			return slices.ContainsFunc(recorder.History(a.id), func(d telemetrytest.Device) bool {
				_, came := d.Values[a.series]
				return came
			})
		})
	}
	return recorder
}

// rates are not in every collection, since they are taken over a longer time than the soak's interval.
func (s *soak) rates() (rates []deviceSeries) {
	for _, id := range everyGPU() {
		rates = append(rates, deviceSeries{id, "device_health.gpu.activity{sm}"})
	}
	for _, id := range []string{"cpu", fmt.Sprint("process-", s.collector.Process.Pid), fmt.Sprint("process-", s.service.Process.Pid)} {
		rates = append(rates, deviceSeries{id, "device_health.score.factor{utilization}"})
	}
	return rates
}

// rest brings the collector to the same state each time: all is well, the jobs that it keeps have finished,
// it holds the output of one restart command, and the API has no client.
func (s *soak) rest() {
	s.episode = nil
	for range soakJobs {
		s.finishJob(s.registerJob(client.Registration{}))
	}
	s.killService(func() {})
	s.settle()
	s.api.Close()
	s.probe()
	// What has just ended leaves the metrics.
	s.collections(5)
}

func (s *soak) checkFootprint() {
	s.rest()
	now := s.footprint()
	s.footprints = append(s.footprints, now)
	first := s.footprints[0]
	assert.LessOrEqual(s.tb, now.heapMiB, first.heapMiB+heapRoomMiB, "live heap, MiB")
	assert.LessOrEqual(s.tb, now.privateMiB, first.privateMiB+privateRoomMiB, "private memory, MiB")
	assert.Len(s.tb, now.descriptors, len(first.descriptors), "descriptors, which at first were %v", first.descriptors)
	assert.Equal(s.tb, 1, now.children, "child processes")
	assert.Equal(s.tb, first.series, now.series, "series")
	s.settle()
}

var liveHeap = regexp.MustCompile(`(?m)^gc \d+ @.*->(\d+) MB,`)

// footprint takes the least of each measure over some cycles of the garbage collector, since a read under way holds more.
func (s *soak) footprint() footprint {
	f := footprint{after: time.Since(s.began), heapMiB: math.MaxInt, privateMiB: math.Inf(1)}
	log, err := os.Open(s.collector.log)
	require.NoError(s.tb, err)
	defer log.Close()
	_, err = log.Seek(0, io.SeekEnd)
	require.NoError(s.tb, err)

	pids, trace, samples := []int{s.collector.Process.Pid, s.probe()}, "", 0
	s.await("garbage collections", func() bool {
		if open := descriptors(s.tb, pids...); samples == 0 || len(open) < len(f.descriptors) {
			f.descriptors = open
		}
		f.privateMiB = min(f.privateMiB, privateMiB(s.tb, pids...))
		more, err := io.ReadAll(log)
		require.NoError(s.tb, err)
		trace, samples = trace+string(more), samples+1
		return samples >= 50 && len(liveHeap.FindAllString(trace, -1)) >= 3
	})
	for _, cycle := range liveHeap.FindAllStringSubmatch(trace, -1) {
		live, err := strconv.Atoi(cycle[1])
		require.NoError(s.tb, err)
		f.heapMiB = min(f.heapMiB, live)
	}
	// These include any that have died and not been waited for.
	children, err := (&process.Process{Pid: int32(pids[0])}).Children()
	require.NoError(s.tb, err)
	f.children, f.series = len(children), seriesOf(s.collections(5, s.rates()...))
	return f
}

var serialNumber = regexp.MustCompile(`\b(job|process)-\d+`)

// seriesOf lists every series that came, without the numbers that tell one job or process from the next.
func seriesOf(recorder *telemetrytest.Recorder) (all []string) {
	for _, id := range append(recorder.IDs(), telemetrytest.Host) {
		came := map[string]float64{}
		for _, d := range recorder.History(id) {
			maps.Copy(came, d.Values)
		}
		for series := range came {
			all = append(all, serialNumber.ReplaceAllString(words(id, series), "$1"))
		}
	}
	slices.Sort(all)
	return all
}

func descriptors(tb testing.TB, pids ...int) (open []string) {
	for _, pid := range pids {
		links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		require.NoError(tb, err)
		for _, link := range links {
			target, _ := os.Readlink(link) // It may just have been closed, and still counts.
			open = append(open, target)
		}
	}
	return open
}

func privateMiB(tb testing.TB, pids ...int) (private float64) {
	for _, pid := range pids {
		memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfoEx()
		require.NoError(tb, err)
		private += float64(memory.RSS-memory.Shared) / (1 << 20)
	}
	return private
}

var goroutineCreator = regexp.MustCompile(`(?m)^created by (\S+)`)

// goroutines ends the collector, and counts those in its dump by the function that started them. The runtime's own are left out.
func (s *soak) goroutines() map[string]int {
	s.api.Close()
	s.collections(2)
	s.collector.end(syscall.SIGQUIT)
	counts := map[string]int{}
	for _, line := range goroutineCreator.FindAllStringSubmatch(s.collector.output(), -1) {
		if !strings.HasPrefix(line[1], "runtime.") {
			counts[line[1]]++
		}
	}
	require.NotEmpty(s.tb, counts, "there is no dump")
	return counts
}
