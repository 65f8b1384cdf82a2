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
)

var (
	soakFor  = flag.Duration("soak", 0, "how long to inject faults for, in place of two rounds of them")
	soakSeed = flag.Uint64("seed", 0, "the seed of the soak's faults: by default 1, or with -soak a random one")
)

// soakChecks is how many times a long soak stops to compare its footprint with the first.
const soakChecks = 10

// TestSoak injects every kind of fault, round after round, into one collector.
func TestSoak(t *testing.T) {
	t.Parallel()
	seed := cmp.Or(*soakSeed, 1)
	if *soakSeed == 0 && *soakFor > 0 {
		seed = 1 + rand.Uint64N(1e6)
	}
	t.Logf("seed %d", seed)

	// Only the dump that ends a collector shows its goroutines, so the first count is a twin's.
	twin := startSoak(t, seed)
	twin.rest()
	fresh := twin.goroutines()

	s := startSoak(t, seed)
	defer func() { t.Log("\n" + s.summary()) }()
	s.round(renewsReceiver)
	s.checkFootprint()
	for began, checks := time.Now(), 0; checks < soakChecks; {
		done := float64(time.Since(began)) / float64(max(*soakFor, 1))
		s.round(mostRenewal(done))
		if due := int(soakChecks * time.Since(began) / max(*soakFor, 1)); due > checks {
			checks = due
			s.checkFootprint()
		}
	}

	last := s.goroutines()
	s.goroutineCounts = fmt.Sprintf("%d in a fresh collector, %d at the end", sum(fresh), sum(last))
	for creator, count := range last {
		assert.LessOrEqual(t, count, fresh[creator]+passingGoroutines, "goroutines that %s started", creator)
	}
	s.settle()
}

// mostRenewal lets the receiver live through the second half of a long soak, and one probe through
// its last fifth. Replacing either would free what it had leaked.
func mostRenewal(done float64) renewal {
	switch {
	case *soakFor == 0 || done < 0.5:
		return renewsReceiver
	case done < 0.8:
		return renewsProbe
	default:
		return renewsNothing
	}
}

// round injects each fault once. Those of the driver come one at a time, and the others fall on top of them.
func (s *soak) round(most renewal) {
	draw := func(faults []soakFault) []soakFault {
		drawn := slices.DeleteFunc(slices.Clone(faults), func(f soakFault) bool { return f.renews > most })
		s.random.Shuffle(len(drawn), func(i, j int) { drawn[i], drawn[j] = drawn[j], drawn[i] })
		return drawn
	}
	var episodes [][]soakFault
	for _, f := range draw(driverFaults) {
		episodes = append(episodes, []soakFault{f})
	}
	for _, f := range draw(otherFaults) {
		i := s.random.IntN(len(episodes))
		for slices.ContainsFunc(episodes[i], f.clashesWith) {
			i = s.random.IntN(len(episodes))
		}
		episodes[i] = append(episodes[i], f)
	}
	for _, faults := range episodes {
		s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		slices.SortStableFunc(faults, func(a, b soakFault) int { return cmp.Compare(a.depth, b.depth) })
		s.episode = nil
		s.inject(faults)
		s.settle()
	}
	s.rounds++
}

// inject brings on each fault while those before it last.
func (s *soak) inject(faults []soakFault) {
	if len(faults) == 0 {
		// The faults end at any point of a collection.
		time.Sleep(time.Duration(s.random.Int64N(int64(2 * soakInterval))))
		return
	}
	s.episode = append(s.episode, faults[0].name)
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
	fmt.Fprintf(table, "\nseed\t%d, %d rounds, storage %t\n", s.seed, s.rounds, s.stores)
	fmt.Fprintf(table, "goroutines\t%s\n", cmp.Or(s.goroutineCounts, "not counted"))
	fmt.Fprintf(table, "faults\t%d: %s\n", sum(s.injected), strings.Join(kinds, ", "))
	fmt.Fprintf(table, "events\t%s\n", s.ledger.summary())
	fmt.Fprintf(table, "this test\t%.1f MiB\n", privateMiB(s.tb, os.Getpid()))
	_ = table.Flush() // A builder takes everything.
	return text.String()
}

func sum(counts map[string]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}
