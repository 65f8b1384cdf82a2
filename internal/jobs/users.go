package jobs

import (
	"fmt"
	"os/user"
	"strings"
	"time"
)

const (
	userLookupWait = 100 * time.Millisecond
	maxUserNames   = 10_000
)

// userNames looks up one user at a time, because a directory service can hang.
type userNames struct {
	known map[uint32]string
	// pending is nil unless the name of pendingUID is being looked up.
	pending    chan string
	pendingUID uint32
}

// of returns the uid as text if the user has no name, or until a slow lookup has ended.
func (u *userNames) of(uid uint32) string {
	if len(u.pending) > 0 {
		u.store(<-u.pending)
	}
	if name, known := u.known[uid]; known {
		return name
	}
	number := fmt.Sprint(uid)
	if u.pending != nil {
		return number
	}
	result := make(chan string, 1)
	u.pending = result
	u.pendingUID = uid
	go func() {
		if found, err := user.LookupId(number); err == nil {
			result <- strings.ToValidUTF8(found.Username, "\uFFFD")
		} else {
			result <- number
		}
	}()
	select {
	case name := <-result:
		u.store(name)
		return name
	case <-time.After(userLookupWait):
		return number
	}
}

func (u *userNames) store(name string) {
	if u.known == nil || len(u.known) >= maxUserNames {
		u.known = map[uint32]string{}
	}
	u.known[u.pendingUID] = name
	u.pending = nil
}
