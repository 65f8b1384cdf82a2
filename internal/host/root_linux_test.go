package host

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestSelfComesFromTheRootsProc(t *testing.T) {
	root := Root(telemetrytest.Tree(t, t.TempDir(), map[string]string{"proc/stat": ""}))
	require.NoError(t, os.Symlink("4242", root.Path("proc/self")))
	assert.EqualValues(t, 4242, root.Self())
}
