// Package distribution is the Device Health receiver as otelcol-devicehealth includes it. It is the same receiver, and
// it also sets up the Go runtime for a process that does about a millisecond of work in each interval.
//
// Those settings apply to the whole process. A collector that has other work should import the receiver itself.
package distribution

import (
	"context"
	"os"
	"runtime"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/devicehealthreceiver/devicehealthreceiver"
)

// NewFactory returns the factory of the device_health receiver.
func NewFactory() receiver.Factory { return factory{devicehealthreceiver.NewFactory()} }

// factory changes the runtime only once a receiver is created, so that a gateway keeps Go's defaults.
type factory struct{ receiver.Factory }

func (f factory) CreateMetrics(ctx context.Context, settings receiver.Settings, config component.Config, next consumer.Metrics) (receiver.Metrics, error) {
	configureRuntime()
	return f.Factory.CreateMetrics(ctx, settings, config, next)
}

func (f factory) CreateLogs(ctx context.Context, settings receiver.Settings, config component.Config, next consumer.Logs) (receiver.Logs, error) {
	configureRuntime()
	return f.Factory.CreateLogs(ctx, settings, config, next)
}

// configureRuntime leaves alone what the operator has set.
var configureRuntime = sync.OnceFunc(func() {
	if os.Getenv("GOMAXPROCS") == "" {
		// Waking a second thread for each step of a collection costs more than the step.
		runtime.GOMAXPROCS(1)
	}
	if os.Getenv("GOGC") == "" {
		adjustGCPercent(defaultGCPercent)
	}
})
