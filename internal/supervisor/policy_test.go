package supervisor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestWindowsGrowWithTheStallTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration][2]time.Duration{
		0:                {time.Minute, 5 * time.Minute},
		10 * time.Second: {time.Minute, 5 * time.Minute},
		5 * time.Minute:  {15 * time.Minute, 50 * time.Minute},
		maxWindow:        {maxWindow, maxWindow},
	} {
		config := defaultTarget()
		config.StallTimeout = timeout
		policy := config.policy()
		assert.Equal(t, want, [2]time.Duration{policy.ForgetAfter, policy.Breaker.Window})
		assert.EqualValues(t, watchdog.Off, policy.HeartbeatTimeout, "a timeout that is left out is off")
	}
}
