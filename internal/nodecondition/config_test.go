package nodecondition

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValidate(t *testing.T) {
	config := DefaultConfig()
	require.NoError(t, config.Validate())
	config.NodeName = "node/gpu-1"
	require.ErrorContains(t, config.Validate(), `node_name is "node/gpu-1"`)
	assert.ErrorContains(t, (&Config{NodeName: "gpu-1.example"}).Validate(), "service_account_path is empty")
}
