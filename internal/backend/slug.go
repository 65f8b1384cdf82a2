package backend

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// Slugs makes ids for the devices of one list that have nothing but a name.
type Slugs map[string]int

// Next returns an id such as "metal-apple-m1". The second of a name has ".2" after it, which no name can give.
func (s Slugs) Next(backend device.Backend, name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	slug := backend.String() + "-" + cmp.Or(strings.Join(words, "-"), "device")
	if s[slug]++; s[slug] > 1 {
		return slug + "." + strconv.Itoa(s[slug])
	}
	return slug
}
