package host

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	memoryReadTimeout = 250 * time.Millisecond
	maxMemoryRead     = 2 << 20
)

var errMemoryReadBlocked = errors.New("a process of this user does not answer")

// blockedReads holds the uids for which a read has timed out and has not returned yet. Each such read takes a thread.
var blockedReads sync.Map

// readProcessMemory returns the strings in the cmdline or environ file of a user's process. The kernel reads them
// from the process's memory, which blocks while the process hangs in a driver or a file system.
func (r Root) readProcessMemory(pid int32, uid uint32, name string) ([]string, error) {
	if _, blocked := blockedReads.Load(uid); blocked {
		return nil, errMemoryReadBlocked
	}
	var content []byte
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		var file *os.File
		if file, err = os.Open(r.Path("proc", strconv.Itoa(int(pid)), name)); err == nil {
			defer file.Close()
			content, err = io.ReadAll(io.LimitReader(file, maxMemoryRead))
		}
	}()
	select {
	case <-done:
		return strings.Split(string(content), "\x00"), err
	case <-time.After(memoryReadTimeout):
		blockedReads.Store(uid, true)
		go func() {
			<-done
			blockedReads.Delete(uid)
		}()
		return nil, errMemoryReadBlocked
	}
}

// Variables returns the named variables that a user's process started with, and no others. It gives up on a process
// that hangs. The process can change these values, so they must not be used to decide who owns it.
func (r Root) Variables(pid int32, uid uint32, names ...string) (map[string]string, error) {
	entries, err := r.readProcessMemory(pid, uid, "environ")
	values := map[string]string{}
	for _, entry := range entries {
		if name, value, _ := strings.Cut(entry, "="); slices.Contains(names, name) {
			values[strings.Clone(name)] = strings.Clone(value)
		}
	}
	return values, err
}
