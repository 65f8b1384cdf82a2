package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// version is the version of the stored format. A change that an older release would misread needs a new version,
// and a migration in decodeHeader. Data under new keys needs neither, because older releases do not read those.
const version = 2

// headerKey has the format's version in every format, so that an older release recognizes newer state.
const headerKey = "state"

var errNewerFormat = errors.New("the state is from a newer release")

// header is the part of the state that is written with every change.
type header struct {
	Version int    `json:"version"`
	BootID  string `json:"boot_id"`
	// Sequence is the last sequence number of the events.
	Sequence uint64 `json:"sequence"`
	// KernelLog is the sequence number that follows the last handled kernel log record.
	// KernelLogReadAt is a time at which the log had been read to its end.
	KernelLog       uint64    `json:"kernel_log,omitempty"`
	KernelLogReadAt time.Time `json:"kernel_log_read_at,omitzero"`
	// Slots is the number of keys that may hold a record.
	Slots int `json:"slots,omitempty"`
}

// contents is all the state of one receiver.
type contents struct {
	header
	records []*record
}

// decodeHeader decodes the value of headerKey. With an error, it also returns the part that is usable.
func decodeHeader(stored []byte) (contents, error) {
	var format struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(stored, &format); err != nil {
		return contents{}, err
	}
	switch {
	case format.Version > version:
		return contents{}, fmt.Errorf("%w: it has format %d, and this release supports format %d", errNewerFormat, format.Version, version)
	case format.Version == version:
		var c contents
		err := json.Unmarshal(stored, &c.header)
		return c, err
	case format.Version == 1:
		return decodeVersion1(stored)
	default:
		return contents{}, errors.New("the state has no format version")
	}
}
