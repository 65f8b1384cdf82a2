package kernellog

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const burstLines = 100_000

// writeBurst writes a file with burstLines copies of a line, and then an Xid 79 at which readBurst stops.
func writeBurst(tb testing.TB, text string) string {
	tb.Helper()
	var log []byte
	for i := range burstLines {
		log = append(log, kernelRecord(i, text)...)
	}
	path := filepath.Join(tb.TempDir(), "kmsg")
	require.NoError(tb, os.WriteFile(path, append(log, kernelRecord(burstLines, xid(79))...), 0o600))
	return path
}

func readBurst(tb testing.TB, path string, handle func(Message)) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), time.Minute)
	defer cancel()
	require.NoError(tb, open(tb, path).Run(ctx, func(m Message) {
		if m.Code == "79" {
			cancel()
			return
		}
		handle(m)
	}))
}

func TestBurstIsCountedInConstantMemory(t *testing.T) {
	count := 0
	var heap []float64
	readBurst(t, writeBurst(t, xid(45)), func(m Message) {
		count += m.Count
		if count == 1000 || count == burstLines {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heap = append(heap, float64(stats.HeapAlloc))
		}
	})
	require.Equal(t, burstLines, count)
	assert.Less(t, heap[1]-heap[0], float64(256<<10))
}

func BenchmarkBurst(b *testing.B) {
	for _, c := range []struct{ name, text string }{
		{"xid", xid(45)},
		{"unrelated", "br0: port 2(veth1) entered forwarding state"},
	} {
		b.Run(c.name, func(b *testing.B) {
			path := writeBurst(b, c.text)
			b.ReportAllocs()
			for b.Loop() {
				readBurst(b, path, func(Message) {})
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*burstLines), "ns/line")
		})
	}
}
