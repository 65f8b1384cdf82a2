package api

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

func TestEndpointAcceptsAUnixURL(t *testing.T) {
	config := DefaultConfig()
	require.NoError(t, config.Unmarshal(confmap.NewFromStringMap(map[string]any{"endpoint": "unix:///srv/api.sock"})))
	assert.Equal(t, "/srv/api.sock", config.Server.NetAddr.Endpoint)
	assert.True(t, config.onSocket())
}
