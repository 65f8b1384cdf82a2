package backend

import "time"

// Pauses holds when each pauser's pause ends.
type Pauses map[Pauser]time.Time

// Left is the time until all have ended, and 0 once they have.
func (p Pauses) Left() (left time.Duration) {
	for _, until := range p {
		left = max(left, time.Until(until))
	}
	return left
}
