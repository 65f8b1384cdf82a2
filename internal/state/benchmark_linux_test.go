package state

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/devicehealthreceiver/devicehealthreceiver/filestorage"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// BenchmarkEvent stores one event and its target's change in a file, without fsync.
func BenchmarkEvent(b *testing.B) {
	for _, size := range []struct{ events, targets int }{{0, 1}, {900, 1}, {9000, 1}, {0, 1000}, {0, 10_000}, {9000, 10_000}} {
		b.Run(fmt.Sprintf("events=%d/targets=%d", size.events, size.targets), func(b *testing.B) {
			heapBefore := liveHeap()
			s := open(b, fileStorage(b), "boot-a")
			key := Key{Scope: "1000", ID: "0"}
			for i := range size.targets {
				s.Put(Target{Key: Key{Scope: key.Scope, ID: strconv.Itoa(i)}, Registration: &Registration{StallTimeout: time.Hour}})
			}
			for range size.events {
				s.Record(key, func(*Target) {}, jobEvent(key))
			}
			s.Flush(time.Minute)
			heap := liveHeap() - heapBefore
			written, cpu := WrittenBytes(b), telemetrytest.CPUTime(b, os.Getpid())
			for b.Loop() {
				s.Record(key, func(t *Target) { t.Memory.Faults++ }, jobEvent(key))
				s.Flush(time.Minute)
			}
			b.ReportMetric((WrittenBytes(b)-written)/float64(b.N), "written-B/op")
			b.ReportMetric(float64(telemetrytest.CPUTime(b, os.Getpid())-cpu)/float64(b.N), "cpu-ns/op")
			b.ReportMetric(heap/(1<<20), "heap-MiB")
		})
	}
}

func fileStorage(tb testing.TB) storage.Extension {
	factory := filestorage.NewFactory()
	config := factory.CreateDefaultConfig().(*filestorage.Config)
	config.Directory = tb.TempDir()
	settings := extension.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	created, err := factory.Create(tb.Context(), settings, config)
	require.NoError(tb, err)
	return created.(storage.Extension)
}

func WrittenBytes(tb testing.TB) float64 {
	self, err := procfs.Self()
	require.NoError(tb, err)
	counts, err := self.IO()
	require.NoError(tb, err)
	return float64(counts.WChar)
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // The second collection empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
