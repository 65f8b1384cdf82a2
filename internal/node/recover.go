package node

import (
	"context"
	"fmt"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/recovery"
)

// Recover runs the configured recovery on the GPU that a selector names.
func (n *Node) Recover(ctx context.Context, name string, request client.RecoveryRequest) (client.Recovery, error) {
	gpu, err := n.Select(name)
	switch {
	case err != nil:
		return client.Recovery{}, err
	case n.recovery != nil:
		return n.recovery.Recover(ctx, &gpu, request)
	case command.Gate.IsEnabled():
		return client.Recovery{}, fmt.Errorf("%w: it is not configured: set health.recovery in the collector's configuration", recovery.ErrRefused)
	default:
		return client.Recovery{}, fmt.Errorf("%w: it is not configured, and actions are off: set health.recovery, and start the collector with --feature-gates=%s",
			recovery.ErrRefused, command.Gate.ID())
	}
}
