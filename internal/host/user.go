package host

import (
	"fmt"
	"os"
	"os/user"
	"strconv"

	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// User is a user name or a numeric uid.
type User string

// UnmarshalScalar accepts a number as well as a name.
func (u *User) UnmarshalScalar(value confmap.ScalarValue) error {
	return validate.NumberOrText(value, (*string)(u))
}

// ID returns the user's uid.
func (u User) ID() (uint32, error) {
	number := string(u)
	found, lookupErr := user.Lookup(number)
	if lookupErr == nil {
		number = found.Uid
	}
	id, err := strconv.ParseUint(number, 10, 32)
	if err != nil && IsOwnProblem(lookupErr) {
		return 0, fmt.Errorf("cannot look up user %q: %w", string(u), lookupErr)
	}
	if err != nil {
		return 0, fmt.Errorf("there is no user %q on this host: give an existing user name, or a uid", string(u))
	}
	return uint32(id), nil
}

// Validate implements the Collector's configuration check.
func (u User) Validate() error {
	if u == "" {
		return nil
	}
	_, err := u.ID()
	return err
}

// OwnedBy reports whether a user started a process.
func (r Root) OwnedBy(pid int32, uid uint32) bool {
	owned, _ := r.Scan().ownedBy(&scannedProcess{pid: pid}, uid)
	return owned
}

func (u User) isCurrent() bool {
	if u == "" {
		return false
	}
	uid, err := u.ID()
	return err == nil && int(uid) == os.Getuid()
}
