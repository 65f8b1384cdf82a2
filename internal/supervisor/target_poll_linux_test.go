package supervisor

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

func TestCrashIsNotBasedOnAnOldSharedScan(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		f.target.Kind = KindService
		f.target.Process = configoptional.Some(host.Selector{Arguments: regexp.MustCompile("train")})
		f.start()
		f.advance(f.target.StartupGrace - 2*time.Second)

		// Another target scans the processes, and then the service appears just before its startup grace ends.
		other := f.scanner.Follow(&host.Selector{Arguments: regexp.MustCompile("absent")}, false, nil)
		_, err := other.Poll(time.Now())
		require.NoError(t, err)
		f.fork(7, 1)
		f.advance(10 * time.Second)
		assert.Empty(t, f.events())
		assert.Equal(t, []int32{7}, f.PIDs())
	})
}
