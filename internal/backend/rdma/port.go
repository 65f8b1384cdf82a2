package rdma

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// The numbers in the files state and phys_state.
const stateInit, stateActive, physicalLinkUp = 2, 4, 5

// port is one directory in a card's ports. Only its slot's Read uses it.
type port struct {
	backend      *Backend
	cardDir, dir string
	identity     device.Identity
	identified   bool

	state, physicalState, rate numberFile
	// counters is nil until the port has had a link.
	counters *counters
}

func (p *port) read(ctx context.Context, progress backend.Progress) (backend.Reading, error) {
	if !p.identified && !p.identify(progress) {
		return backend.Reading{Hidden: true}, nil
	}
	nextRead := *p.backend.nextRead.Load()
	observation, err := p.readState()
	if err != nil || p.counters == nil {
		return backend.Reading{Device: observation}, err
	}
	// A blocked counter is no fault of the port, so the runner's next read ends the wait before the deadline does.
	progress.Allow(p.backend.settings.Interval + p.backend.settings.Timeout)
	select {
	case readings := <-p.counters.startRead():
		observation.Readings = append(readings, observation.Readings...)
	case <-nextRead:
		progress.Answered()
		observation, err = p.readState()
	case <-ctx.Done():
		err = backend.ErrSkipped
	}
	return backend.Reading{Device: observation}, err
}

// identify reports whether the configuration wants the port.
func (p *port) identify(progress backend.Progress) bool {
	p.identified = true
	p.state.path = p.dir + "/state"
	p.physicalState.path = p.dir + "/phys_state"
	p.rate.path = p.dir + "/rate"
	// Boards with the same chip can be made for different rates.
	p.identity.Model = strings.TrimSpace(host.ReadText(p.cardDir, "hca_type") + " " + host.ReadText(p.cardDir, "board_id"))
	p.identity.Firmware = host.ReadText(p.cardDir, "fw_ver")
	p.identity.LinkLayer = host.ReadText(p.dir, "link_layer")
	return progress.Identified(p.identity, false)
}

// readState gives no readings for a port whose firmware refuses to be read.
func (p *port) readState() (health.Observation, error) {
	observation := health.Observation{Time: time.Now()}
	state, err := p.state.number()
	if errors.Is(err, errRefused) {
		return observation, nil
	}
	if err != nil {
		return observation, fmt.Errorf("the port's state: %w", err)
	}
	var active, linkUp float64
	observation.Readings = make(device.Readings, 0, 3)
	if state == stateActive {
		active, linkUp = 1, 1
		// A port that is not active has a rate too, which means nothing.
		if gigabits, err := p.rate.number(); err == nil && gigabits != 0 {
			observation.Readings.Add(device.PortRate, gigabits*1e9/8)
		}
	} else if state >= stateInit {
		if physical, _ := p.physicalState.number(); physical == physicalLinkUp {
			linkUp = 1
		}
	}
	observation.Readings.Add(device.PortActive, active)
	observation.Readings.Add(device.PortLinkUp, linkUp)
	if linkUp > 0 && p.counters == nil {
		p.counters = findCounters(p.backend.settings.Root, p.dir)
	}
	return observation, nil
}
