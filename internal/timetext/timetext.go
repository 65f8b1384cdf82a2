// Package timetext reads a time in the past, as people type it.
package timetext

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const day = 24 * time.Hour

// units has the spellings of each unit. All but those of one letter may also end in S.
var units = map[time.Duration][]string{
	time.Millisecond: {"MS"}, time.Second: {"S", "SEC", "SECOND"}, time.Minute: {"M", "MIN", "MINUTE"}, time.Hour: {"H", "HR", "HOUR"},
	day: {"D", "DAY"}, 7 * day: {"W", "WK", "WEEK"}, 30 * day: {"MO", "MONTH"}, 365 * day: {"Y", "YR", "YEAR"},
}

var (
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "20060102", "Jan 2 2006", "January 2 2006", "2 Jan 2006", "2 January 2006", "Jan 2", "January 2", "2 Jan", "2 January",
	}
	clockLayouts = []string{"15:04", "15:04:05", "3PM", "3 PM", "3:04PM", "3:04 PM"}
	zoneLayouts  = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"}
)

// Parse reads a duration before now, a date, a time of day, or both. Text with no zone is in the zone of now.
func Parse(text string, now time.Time) (time.Time, error) {
	words := strings.Fields(strings.ToUpper(strings.ReplaceAll(text, ",", " ")))
	words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains([]string{"AGO", "LAST", "AT", "AND"}, word) })
	plain := strings.Join(words, " ")
	if plain == "NOW" {
		return now, nil
	}
	// A shorter number is more likely to be a duration with no unit.
	if seconds, err := strconv.ParseUint(strings.TrimPrefix(plain, "@"), 10, 36); err == nil && (plain[0] == '@' || seconds >= 1e9) {
		return time.Unix(int64(seconds), 0), nil
	}
	if duration, ok := parseDuration(plain); ok {
		return now.Add(-duration), nil
	}
	if at, ok := parseDate(plain, now); ok {
		return at, nil
	}
	return time.Time{}, errors.New(`give a duration such as 12h or "2 days", or a time such as yesterday, 22:00, 2027-01-03 or "2027-01-03 22:00"`)
}

// parseDuration reads text such as "1D12H", "-2H", "1.5 HOURS", "AN HOUR" or "WEEK".
func parseDuration(text string) (time.Duration, bool) {
	rest := strings.TrimPrefix(text, "-")
	if rest == "" || unicode.IsLetter(rune(rest[0])) {
		rest = "1" + strings.TrimPrefix(strings.TrimPrefix(rest, "A "), "AN ")
	}
	var total float64
	for rest != "" {
		afterNumber := strings.TrimLeft(rest, "0123456789. ")
		number, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(rest, afterNumber)), 64)
		rest = strings.TrimLeftFunc(afterNumber, unicode.IsLetter)
		unit := unitOf(strings.TrimSuffix(afterNumber, rest))
		if err != nil || unit == 0 {
			return 0, false
		}
		total += number * float64(unit)
	}
	return time.Duration(min(total, float64(100*365*day))), true
}

func unitOf(name string) time.Duration {
	for unit, names := range units {
		if slices.Contains(names, name) || (len(name) > 2 && slices.Contains(names, strings.TrimSuffix(name, "S"))) {
			return unit
		}
	}
	return 0
}

// parseDate takes a time of day alone, or a date with no year, as the latest one that is not in the future.
func parseDate(text string, now time.Time) (time.Time, bool) {
	text = strings.NewReplacer("UTC", "Z", "GMT", "Z", "NOON", "12:00", "MIDNIGHT", "0:00", "NIGHT", "YESTERDAY 18:00").Replace(text)
	first, clock, _ := strings.Cut(text, " ")
	if days, ok := daysAgo(first, now); ok {
		return parseLayouts(strings.TrimSpace(now.AddDate(0, 0, -days).Format(time.DateOnly)+" "+clock), now)
	}
	if at, ok := parseLayouts(text, now); ok {
		return at, true
	}
	at, ok := parseLayouts(now.Format(time.DateOnly)+" "+text, now)
	if at.After(now) {
		at = at.AddDate(0, 0, -1)
	}
	return at, ok
}

func daysAgo(name string, now time.Time) (int, bool) {
	if days := slices.Index([]string{"TODAY", "YESTERDAY"}, name); days >= 0 {
		return days, true
	}
	for days := 1; days <= 7; days++ {
		if weekday := strings.ToUpper(now.AddDate(0, 0, -days).Weekday().String()); name == weekday || name == weekday[:3] {
			return days, true
		}
	}
	return 0, false
}

func parseLayouts(text string, now time.Time) (time.Time, bool) {
	endings := []string{""}
	for _, clock := range clockLayouts {
		for _, zone := range zoneLayouts {
			endings = append(endings, " "+clock+zone, "T"+clock+zone)
		}
	}
	for _, date := range dateLayouts {
		for _, ending := range endings {
			at, err := time.ParseInLocation(date+ending, text, now.Location())
			if err != nil {
				continue
			}
			if at.Year() == 0 {
				at = at.AddDate(now.Year(), 0, 0)
				if at.After(now) {
					at = at.AddDate(-1, 0, 0)
				}
			}
			return at, true
		}
	}
	return time.Time{}, false
}
