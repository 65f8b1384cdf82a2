package devicehealthreceiver

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
)

// NewFactory returns the factory of the device_health receiver.
func NewFactory() receiver.Factory {
	shared := &instances{byConfig: map[*Config]*instance{}}
	return receiver.NewFactory(
		metadata.Type,
		createDefaultConfig,
		receiver.WithMetrics(shared.createMetrics, metadata.MetricsStability),
		receiver.WithLogs(shared.createLogs, metadata.LogsStability),
	)
}

// instances shares one receiver between a metrics and a logs pipeline that
// name the same id. The Collector passes both the same configuration.
type instances struct {
	mu       sync.Mutex
	byConfig map[*Config]*instance
}

func (s *instances) createMetrics(_ context.Context, settings receiver.Settings, config component.Config, next consumer.Metrics) (receiver.Metrics, error) {
	r := s.get(settings, config.(*Config))
	r.nextMetrics = next
	return r, nil
}

func (s *instances) createLogs(_ context.Context, settings receiver.Settings, config component.Config, next consumer.Logs) (receiver.Logs, error) {
	r := s.get(settings, config.(*Config))
	r.nextLogs = next
	return r, nil
}

func (s *instances) get(settings receiver.Settings, config *Config) *instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byConfig[config] == nil {
		s.byConfig[config] = &instance{config: config, settings: settings, unregister: func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.byConfig, config)
		}}
	}
	return s.byConfig[config]
}
