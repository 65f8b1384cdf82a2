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

// The growth that does not count as a leak. Descriptors, child processes and series must not grow at all.
const (
	// The runtime reports the live heap in whole MiB.
	heapGrowthMiB = 2
	// The runtime returns memory to the system late, and keeps the stacks of threads.
	privateGrowthMiB = 16
	// transientGoroutines is how many short-lived goroutines of one function may be running when they are counted.
	transientGoroutines = 1
)

// footprint is the resources that an idle collector and its probe hold.
type footprint struct {
	after               time.Duration
	heapMiB, children   int
	privateMiB          float64
	descriptors, series []string
}

// deviceSeries identifies one series of one device.
type deviceSeries struct{ id, series string }

// collections records at least count collections, and continues until all the given series have appeared.
func (s *soak) collections(count int, including ...deviceSeries) *telemetrytest.Recorder {
	recorder := telemetrytest.NewRecorder(s.tb)
	s.events.metrics.Store(recorder)
	defer s.events.metrics.Store(nil)
	s.await("metrics", func() bool {
		return !slices.ContainsFunc(append(soakGPUIDs(), "cpu", telemetrytest.Host), func(id string) bool { return len(recorder.History(id)) < count })
	})
	for _, a := range including {
		s.await(joinWords(a.series, "of", a.id), func() bool {
			return slices.ContainsFunc(recorder.History(a.id), func(d telemetrytest.Device) bool {
				_, found := d.Values[a.series]
				return found
			})
		})
	}
	return recorder
}

// rates lists the series that are not in every collection, because they are computed over more than the soak's interval.
func (s *soak) rates() (rates []deviceSeries) {
	for _, id := range soakGPUIDs() {
		rates = append(rates, deviceSeries{id, "device_health.gpu.activity{sm}"})
	}
	for _, id := range []string{"cpu", fmt.Sprint("process-", s.collector.Process.Pid), fmt.Sprint("process-", s.service.Process.Pid)} {
		rates = append(rates, deviceSeries{id, "device_health.score.factor{utilization}"})
	}
	return rates
}

// returnToBaseline puts the collector in the same state before each measurement: no fault is active, all registered jobs have
// finished, the output of one restart command is stored, and the API has no client.
func (s *soak) returnToBaseline() {
	s.activeFaults = nil
	for range soakJobs {
		s.finishJob(s.registerJob(client.Registration{}))
	}
	s.killService(func() {})
	s.awaitExpectedEvents()
	s.api.Close()
	s.probe()
	// Wait until the processes that have just ended are gone from the metrics.
	s.collections(5)
}

func (s *soak) checkFootprint() {
	s.returnToBaseline()
	now := s.footprint()
	s.footprints = append(s.footprints, now)
	first := s.footprints[0]
	assert.LessOrEqual(s.tb, now.heapMiB, first.heapMiB+heapGrowthMiB, "live heap, MiB")
	assert.LessOrEqual(s.tb, now.privateMiB, first.privateMiB+privateGrowthMiB, "private memory, MiB")
	// There can be fewer: a probe that starts while writes fail closes its position file.
	assert.LessOrEqual(s.tb, len(now.descriptors), len(first.descriptors), "descriptors: %v, and at first %v", now.descriptors, first.descriptors)
	assert.Equal(s.tb, 1, now.children, "child processes")
	assert.Equal(s.tb, first.series, now.series, "series")
	s.awaitExpectedEvents()
}

var liveHeap = regexp.MustCompile(`(?m)^gc \d+ @.*->(\d+) MB,`)

// footprint returns the minimum of each measure over several garbage collections, because a read in progress uses more.
func (s *soak) footprint() footprint {
	f := footprint{after: time.Since(s.began), heapMiB: math.MaxInt, privateMiB: math.Inf(1)}
	log, err := os.Open(s.collector.log)
	require.NoError(s.tb, err)
	defer log.Close()
	_, err = log.Seek(0, io.SeekEnd)
	require.NoError(s.tb, err)

	pids := []int{s.collector.Process.Pid, s.probe()}
	trace := ""
	samples := 0
	s.await("garbage collections", func() bool {
		if open := descriptors(s.tb, pids...); samples == 0 || len(open) < len(f.descriptors) {
			f.descriptors = open
		}
		f.privateMiB = min(f.privateMiB, telemetrytest.PrivateMiB(s.tb, pids...))
		more, err := io.ReadAll(log)
		require.NoError(s.tb, err)
		trace += string(more)
		samples++
		return samples >= 50 && len(liveHeap.FindAllString(trace, -1)) >= 3
	})
	for _, cycle := range liveHeap.FindAllStringSubmatch(trace, -1) {
		live, err := strconv.Atoi(cycle[1])
		require.NoError(s.tb, err)
		f.heapMiB = min(f.heapMiB, live)
	}
	// The children include zombies.
	children, err := (&process.Process{Pid: int32(pids[0])}).Children()
	require.NoError(s.tb, err)
	f.children = len(children)
	f.series = seriesOf(s.collections(5, s.rates()...))
	return f
}

var serialNumber = regexp.MustCompile(`\b(job|process)-\d+`)

// seriesOf lists every recorded series, with the numbers of jobs and processes removed.
func seriesOf(recorder *telemetrytest.Recorder) (all []string) {
	for _, id := range append(recorder.IDs(), telemetrytest.Host) {
		found := map[string]float64{}
		for _, d := range recorder.History(id) {
			maps.Copy(found, d.Values)
		}
		for series := range found {
			all = append(all, serialNumber.ReplaceAllString(joinWords(id, series), "$1"))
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
			target, _ := os.Readlink(link) // A descriptor that has just been closed still counts.
			open = append(open, target)
		}
	}
	return open
}

var goroutineCreator = regexp.MustCompile(`(?m)^created by (\S+)`)

// goroutines ends the collector with SIGQUIT, and counts the goroutines in its dump by the function that started them. It excludes
// the runtime's goroutines.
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
	require.NotEmpty(s.tb, counts, "the collector printed no goroutine dump")
	return counts
}
