package supervisor

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// systemStateCache holds the host's last known state, so that many exits at once cause one query.
type systemStateCache struct {
	mu     sync.Mutex
	state  host.SystemState
	readAt time.Time
	// stopping can be read while a query is in progress.
	stopping atomic.Bool
}
