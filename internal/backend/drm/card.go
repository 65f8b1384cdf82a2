package drm

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// card is the GPU at one PCI address.
type card struct {
	identity device.Identity
	// node is nil while its driver does not list it.
	node *node

	// fresh is the read that has yet to be reported.
	fresh *backend.Observation
	// told is true once this collection has reported its outage.
	told bool
}

func (b *Backend) read(c *card) {
	n := c.node
	if c.told = false; n == nil || n.busy() || b.outage() != (backend.Outage{}) {
		return
	}
	b.send(&n.errand, func() func(bool) {
		observation := n.reader.read()
		return func(late bool) {
			switch {
			case c.node != n:
			case !late:
				c.fresh = &observation
			case !c.told:
				// What it read before it blocked is stale by now.
				c.fresh = &backend.Observation{Time: time.Now(), Outage: unresponsive(b.settings.Timeout)}
			}
		}
	})
}

func unresponsive(silence time.Duration) backend.Outage {
	return backend.Outage{Reason: device.ReasonUnresponsive, Detail: "a read of its sensors is blocked in the driver", Silence: silence}
}

// observe hands over the news of a card. It has not gone until every node is listed, since it may only have a new number.
func (b *Backend) observe(c *card, now time.Time, listed bool) backend.Observation {
	observation := backend.Observation{Time: now, Outage: b.outage()}
	switch {
	case observation.Outage != backend.Outage{}:
	case c.node == nil && listed:
		observation.Outage = b.absence(c.identity.PCIAddress)
	case c.node != nil && b.overdue(&c.node.errand, now):
		observation.Outage = unresponsive(now.Sub(c.node.began))
	case c.fresh != nil:
		observation = *c.fresh
	default:
		observation.Skipped = true
	}
	if observation.Outage != (backend.Outage{}) {
		observation.Skipped, c.told = c.told, true
	}
	observation.Identity, c.fresh = c.identity, nil
	return observation
}
