package backendtest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
)

// reports is a sink that only passes on each report.
type reports chan runner.Report

func (reports) CollectionStarted()            {}
func (reports) DeviceError(device.Error)      {}
func (r reports) Report(report runner.Report) { r <- report }

// BenchmarkReads measures one read of a backend through the runner, up to its report.
func BenchmarkReads(b *testing.B, description *backend.Description, reader backend.Backend) {
	sink := make(reports, 1)
	r := runner.New(runner.Settings{Interval: time.Hour, Timeout: time.Minute}, []backend.Instance{{Description: description, Backend: reader}}, sink)
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	defer running.Wait()
	defer cancel()
	<-sink
	b.ReportAllocs()
	for b.Loop() {
		r.ReadNow(description.Name)
		<-sink
	}
}
