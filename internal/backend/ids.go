package backend

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// NameIDs makes ids for the devices in one list that have nothing but a name. It counts each name.
type NameIDs map[string]int

// Next returns an id such as "metal-apple-m1". A second device with the same name gets the suffix ".2".
func (ids NameIDs) Next(backend device.Backend, name string) string {
	isSeparator := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	words := strings.FieldsFunc(strings.ToLower(name), isSeparator)
	id := backend.String() + "-" + cmp.Or(strings.Join(words, "-"), "device")
	ids[id]++
	if ids[id] > 1 {
		return id + "." + strconv.Itoa(ids[id])
	}
	return id
}
