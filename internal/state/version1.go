package state

import (
	"cmp"
	"encoding/json"
)

// decodeVersion1 decodes format 1, in which one JSON document holds all the state. It skips damaged records, and
// returns the first error together with the other records.
func decodeVersion1(stored []byte) (contents, error) {
	var document struct {
		header
		Events  []json.RawMessage          `json:"events"`
		Targets []json.RawMessage          `json:"targets"`
		Devices map[string]json.RawMessage `json:"devices"`
	}
	firstErr := json.Unmarshal(stored, &document)
	c := contents{header: document.header}
	add := func(r *record, decodeErr error) {
		r.BootID = c.BootID
		if err := cmp.Or(decodeErr, r.validate()); err != nil {
			firstErr = cmp.Or(firstErr, err)
		} else {
			c.records = append(c.records, r)
		}
	}
	for _, value := range document.Events {
		r := &record{}
		add(r, json.Unmarshal(value, &r.Event))
	}
	for _, value := range document.Targets {
		r := &record{}
		add(r, json.Unmarshal(value, &r.Target))
	}
	for id, value := range document.Devices {
		r := &record{DeviceID: id}
		add(r, json.Unmarshal(value, &r.Device))
	}
	return c, firstErr
}
