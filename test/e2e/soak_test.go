//go:build linux

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

var (
	soakFor  = flag.Duration("soak", 0, "how long to inject faults (default: two rounds)")
	soakSeed = flag.Uint64("seed", 0, "the seed for the soak's faults (default: 1, or random with -soak)")
)

// soakChecks is how many times a long soak compares the collector's footprint with the first measurement.
const soakChecks = 10

// TestSoak injects every kind of fault into one collector, in repeated rounds.
func TestSoak(t *testing.T) {
	t.Parallel()
	seed := cmp.Or(*soakSeed, 1)
	if *soakSeed == 0 && *soakFor > 0 {
		seed = 1 + rand.Uint64N(1e6)
	}
	t.Logf("seed %d", seed)

	// Counting goroutines ends a collector with SIGQUIT, so the initial count comes from a second collector.
	reference := startSoak(t, seed)
	reference.returnToBaseline()
	fresh := reference.goroutines()

	s := startSoak(t, seed)
	defer func() { t.Log("\n" + s.summary()) }()
	s.round(restartsReceiver)
	s.checkFootprint()
	for began, checks := time.Now(), 0; checks < soakChecks; {
		done := float64(time.Since(began)) / float64(max(*soakFor, 1))
		s.round(allowedRestarts(done))
		if due := int(soakChecks * time.Since(began) / max(*soakFor, 1)); due > checks {
			checks = due
			s.checkFootprint()
		}
	}

	last := s.goroutines()
	s.goroutineCounts = fmt.Sprintf("%d in a fresh collector, %d at the end", sum(fresh), sum(last))
	for creator, count := range last {
		assert.LessOrEqual(t, count, fresh[creator]+transientGoroutines, "goroutines that %s started", creator)
	}
	s.awaitExpectedEvents()
}

// allowedRestarts forbids receiver restarts in the second half of a long soak, and probe restarts in its last fifth. A restart
// would free leaked resources and so hide the leak.
func allowedRestarts(done float64) restartScope {
	switch {
	case *soakFor == 0 || done < 0.5:
		return restartsReceiver
	case done < 0.8:
		return restartsProbe
	default:
		return restartsNothing
	}
}

// round injects each fault once. Driver faults run one at a time, and the other faults overlap them.
func (s *soak) round(allowed restartScope) {
	shuffled := func(faults []soakFault) []soakFault {
		selected := slices.DeleteFunc(slices.Clone(faults), func(f soakFault) bool { return f.restarts > allowed })
		s.random.Shuffle(len(selected), func(i, j int) { selected[i], selected[j] = selected[j], selected[i] })
		return selected
	}
	var groups [][]soakFault
	for _, f := range shuffled(driverFaults) {
		groups = append(groups, []soakFault{f})
	}
	for _, f := range shuffled(s.otherFaults) {
		i := s.random.IntN(len(groups))
		for slices.ContainsFunc(groups[i], f.conflictsWith) {
			i = s.random.IntN(len(groups))
		}
		groups[i] = append(groups[i], f)
	}
	for _, faults := range groups {
		s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		slices.SortStableFunc(faults, func(a, b soakFault) int { return cmp.Compare(a.nesting, b.nesting) })
		s.activeFaults = nil
		s.inject(faults)
		s.awaitExpectedEvents()
	}
	s.rounds++
}

// inject starts each fault while the earlier faults are still active.
func (s *soak) inject(faults []soakFault) {
	if len(faults) == 0 {
		// Wait a random time, so that the faults end at a random point in a collection.
		time.Sleep(time.Duration(s.random.Int64N(int64(2 * soakInterval))))
		return
	}
	s.activeFaults = append(s.activeFaults, faults[0].name)
	s.injected[faults[0].name]++
	faults[0].inject(s, func() { s.inject(faults[1:]) })
}

func (s *soak) summary() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "after\tlive heap\tprivate memory\tdescriptors\tchildren\tseries")
	for _, f := range s.footprints {
		fmt.Fprintf(table, "%v\t%d MiB\t%.1f MiB\t%d\t%d\t%d\n", f.after.Round(time.Second), f.heapMiB, f.privateMiB, len(f.descriptors), f.children, len(f.series))
	}
	var kinds []string
	for _, name := range slices.Sorted(maps.Keys(s.injected)) {
		kinds = append(kinds, fmt.Sprint(name, " ", s.injected[name]))
	}
	fmt.Fprintf(table, "\nseed\t%d, %d rounds, storage %t\n", s.seed, s.rounds, s.usesStorage)
	fmt.Fprintf(table, "goroutines\t%s\n", cmp.Or(s.goroutineCounts, "not counted"))
	fmt.Fprintf(table, "faults\t%d: %s\n", sum(s.injected), strings.Join(kinds, ", "))
	fmt.Fprintf(table, "events\t%s\n", s.events.summary())
	fmt.Fprintf(table, "this test\t%.1f MiB\n", telemetrytest.PrivateMiB(s.tb, os.Getpid()))
	_ = table.Flush() // Writing to a strings.Builder cannot fail.
	return text.String()
}

func sum(counts map[string]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}
