package run

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyWholeMatchingLinesCount(t *testing.T) {
	m := lineMatcher{pattern: regexp.MustCompile(`^step \d+$`)}
	assert.Zero(t, m.count([]byte("a warning\nst")))
	assert.Zero(t, m.count([]byte("ep 1")))
	assert.EqualValues(t, 3, m.count([]byte("\r\nstep 2\rstep 3\nstep 4 failed\n")))
	for range 100 {
		m.count(make([]byte, maxLineSize/3))
	}
	assert.Less(t, len(m.unfinished), maxLineSize)
}
