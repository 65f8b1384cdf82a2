// Package drm is a backend that finds no device yet.
package drm

import (
	"context"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// Config is the drm section of backends.
type Config struct{}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{} }

// Backend finds nothing.
type Backend struct{}

// New returns a backend that does nothing until it is run.
func New(Config, backend.Settings) *Backend { return &Backend{} }

// Run implements [backend.Backend].
func (*Backend) Run(ctx context.Context, due <-chan struct{}, sink backend.Sink) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-due:
			sink.Report(backend.Report{Complete: true})
		}
	}
}
