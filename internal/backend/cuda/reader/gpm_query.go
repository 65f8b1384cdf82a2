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

// gpmQuery is NVML's nvmlGpmMetricsGet_t. This file calls NVML directly, because go-nvml allocates and
// copies the whole 19 kB struct several times in each call, which takes a tenth of the probe's time.
type gpmQuery struct {
	version, count uint32
	earlier, later uintptr
	metrics        [len(nvml.GpmMetricsGetType{}.Metrics)]gpmResult
}

// gpmResult is nvmlGpmMetric_t. The library's pointers are declared as uintptr, so cgo does not check them.
type gpmResult struct {
	id    uint32
	ret   nvml.Return
	value float64
	_     [3]uintptr
}

// sharedQuery is reused for every GPU. That is safe because the probe makes one call at a time.
var sharedQuery gpmQuery

// queryGPM returns one result per metric, in the same order. The results are valid until the next call.
func queryGPM(earlier, later nvml.GpmSample, metrics []gpmMetric) ([]gpmResult, nvml.Return) {
	handle := func(sample nvml.GpmSample) uintptr { return reflect.ValueOf(sample).Field(0).Pointer() }
	sharedQuery.version = nvml.GPM_METRICS_GET_VERSION
	sharedQuery.count = uint32(len(metrics))
	sharedQuery.earlier = handle(earlier)
	sharedQuery.later = handle(later)
	for i, metric := range metrics {
		sharedQuery.metrics[i] = gpmResult{id: uint32(metric.id)}
	}
	ret := C.nvmlGpmMetricsGet(unsafe.Pointer(&sharedQuery)) //nolint:gocritic // The warning is about the pointer check that cgo generates.
	return sharedQuery.metrics[:len(metrics)], nvml.Return(ret)
}
