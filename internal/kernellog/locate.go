package kernellog

import (
	"cmp"
	"time"
)

// addressTimeout is how long a message with no address waits for a later line that names its card.
const addressTimeout = 100 * time.Millisecond

// locator finds the card of a GPU driver's message that has no address, as many have in older kernels. That is the
// card whose reset follows, or else the only card in the neighbouring lines, or else the host's only card of that vendor.
type locator struct {
	handle   func(Message)
	onlyCard func(vendor string) string
	// waiting holds consecutive messages of one driver. deadline is zero if there are none.
	waiting  []Message
	deadline time.Time
	named    map[Origin]namedCard
}

// namedCard is the card in a driver's latest line with an address.
type namedCard struct {
	address string
	uptime  time.Duration
	// aloneFrom is the uptime from which no line about another card is a neighbour.
	aloneFrom time.Duration
}

func newLocator(onlyCard func(vendor string) string, handle func(Message)) *locator {
	return &locator{handle: handle, onlyCard: onlyCard, named: map[Origin]namedCard{}}
}

func (l *locator) add(m Message) {
	l.noteCard(&m)
	lacksAddress := m.PCIAddress == "" && vendors[m.Origin] != ""
	if len(l.waiting) > 0 && l.waiting[0].Origin != m.Origin {
		l.flush()
	}
	if lacksAddress && len(l.waiting) < maxRecentMessages {
		l.waiting = append(l.waiting, m)
		l.deadline = cmp.Or(l.deadline, time.Now().Add(addressTimeout))
		return
	}
	if m.Code == amdReset {
		for i := range l.waiting {
			l.waiting[i].PCIAddress = m.PCIAddress
		}
	}
	l.flush()
	l.handle(m)
}

// noteCard is called for every line of a driver, even one that is no message.
func (l *locator) noteCard(line *Message) {
	if len(l.waiting) > 0 && !withinFaultWindow(l.waiting[0].uptime, line.uptime) {
		l.flush()
	}
	if line.PCIAddress == "" {
		return
	}
	card := l.named[line.Origin]
	if card.address != "" && card.address != line.PCIAddress {
		card.aloneFrom = card.uptime + sameFaultWindow
	}
	card.address = line.PCIAddress
	card.uptime = line.uptime
	l.named[line.Origin] = card
}

func (l *locator) flush() {
	if len(l.waiting) == 0 {
		return
	}
	onlyCard := l.onlyCard(vendors[l.waiting[0].Origin])
	for _, m := range l.waiting {
		if card := l.named[m.Origin]; m.uptime >= card.aloneFrom && (m.uptime-card.uptime).Abs() <= sameFaultWindow {
			m.PCIAddress = cmp.Or(m.PCIAddress, card.address)
		}
		m.PCIAddress = cmp.Or(m.PCIAddress, onlyCard)
		l.handle(m)
	}
	l.waiting = nil
	l.deadline = time.Time{}
}
