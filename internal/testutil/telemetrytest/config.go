package telemetrytest

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
)

// LoadConfig merges layers of YAML into a configuration, with later layers overriding earlier ones, and validates the result as
// the Collector does.
func LoadConfig(tb testing.TB, config component.Config, layers ...string) error {
	tb.Helper()
	conf := confmap.New()
	for _, layer := range layers {
		retrieved, err := confmap.NewRetrievedFromYAML([]byte(layer))
		require.NoError(tb, err)
		more, err := retrieved.AsConf()
		require.NoError(tb, err)
		require.NoError(tb, conf.Merge(more))
	}
	if err := conf.Unmarshal(config); err != nil {
		return err
	}
	return confmap.Validate(config)
}
