//go:build linux && cgo

package reader

// #cgo LDFLAGS: -Wl,--unresolved-symbols=ignore-in-object-files
// int nvmlGpmMetricsGet(void *query);
import "C"

import (
	"reflect"
	"unsafe"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// gpmQuery is NVML's nvmlGpmMetricsGet_t. It is passed here because go-nvml allocates
// and copies all its 19 kB several times in each call, for a tenth of the probe's time.
type gpmQuery struct {
	version, count uint32
	earlier, later uintptr
	metrics        [len(nvml.GpmMetricsGetType{}.Metrics)]gpmAnswer
}

// gpmAnswer is nvmlGpmMetric_t. With the library's pointers as numbers, cgo has none to check.
type gpmAnswer struct {
	id    uint32
	ret   nvml.Return
	value float64
	_     [3]uintptr
}

// query serves every GPU, since the probe makes one call at a time.
var query gpmQuery

// askGPM returns the answers in the order asked. They last until the next call.
func askGPM(earlier, later nvml.GpmSample, metrics []gpmMetric) ([]gpmAnswer, nvml.Return) {
	handle := func(sample nvml.GpmSample) uintptr { return reflect.ValueOf(sample).Field(0).Pointer() }
	query.version, query.count, query.earlier, query.later = nvml.GPM_METRICS_GET_VERSION, uint32(len(metrics)), handle(earlier), handle(later)
	for i, metric := range metrics {
		query.metrics[i] = gpmAnswer{id: uint32(metric.id)}
	}
	return query.metrics[:len(metrics)], nvml.Return(C.nvmlGpmMetricsGet(unsafe.Pointer(&query))) //nolint:gocritic // It sees the check that cgo writes.
}
