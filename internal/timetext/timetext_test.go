package timetext

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// now is a Monday.
var now = time.Date(2027, time.January, 4, 9, 30, 0, 0, time.FixedZone("", 2*60*60))

func TestParse(t *testing.T) {
	for want, texts := range map[string][]string{
		"2027-01-04 09:30:00": {"now", "0s"},
		"2027-01-04 08:30:00": {"1h", "-1h", " 1 H ", "an hour ago", "last hour", "60 mins", "3600s", "3600000ms"},
		"2027-01-04 08:00:00": {"1.5h", "1h30m", "1 hour and 30 minutes ago", "1 hr, 30 min", "8:00", "8am", "today 08:00"},
		"2027-01-02 09:30:00": {"2d", "2 days ago", "1d24h"},
		"2026-12-28 09:30:00": {"1 week", "1w", "a week ago", "last week"},
		"2027-01-04 00:00:00": {"today", "midnight", "Jan 4"},
		"2027-01-03 00:00:00": {"yesterday", "Sunday", "last sun", "2027-01-03", "2027/1/3", "20270103", "January 3, 2027", "3 jan"},
		"2027-01-03 18:00:00": {"last night"},
		"2026-12-30 12:00:00": {"Dec 30 12:00", "wednesday noon"},
		"2027-01-03 22:00:00": {
			"22:00", "10pm", "10:00 PM", "yesterday 22:00", "yesterday at 10 pm", "2027-01-03 22:00", "2027-01-03T22:00", "2027-01-03  22:00:00",
			"2027-01-03T20:00:00Z", "2027-01-03t20:00:00.000z", "2027-01-03T21:00:00+01:00", "2027-01-03 21:00:00 +0100", "2027-01-03 20:00 UTC",
			"Jan  3 22:00:00", "@1799006400", "1799006400",
		},
	} {
		for _, text := range texts {
			at, err := Parse(text, now)
			require.NoError(t, err, text)
			assert.Equal(t, want, at.In(now.Location()).Format(time.DateTime), text)
		}
	}
}

func TestTextThatIsNoTimeGetsExamples(t *testing.T) {
	for _, text := range []string{"", " ", "ago", "@", "-", "12", "h h", "1.2.3h", "12 parsecs", "25:00", "2027-02-30", "01/03/2027", "yesterday soon", "é"} {
		_, err := Parse(text, now)
		assert.ErrorContains(t, err, "such as 12h", text)
	}
}

func TestAVeryLongDurationIsStillInThePast(t *testing.T) {
	at, err := Parse("9999999 years", now)
	require.NoError(t, err)
	assert.Equal(t, 1927, at.Year())
}
