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

// ReadMemoryFile returns the start of a process's cmdline or environ file. The kernel reads it from the
// process's memory, which blocks while the process hangs in a driver or a file system.
func (r Root) ReadMemoryFile(pid int32, name string) ([]byte, error) {
	file, err := os.Open(r.Path("proc", strconv.Itoa(int(pid)), name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxMemoryRead))
}

// readProcessMemory returns the strings of [Root.ReadMemoryFile], and gives up on a process that hangs.
func (r Root) readProcessMemory(pid int32, uid uint32, name string) ([]string, error) {
	if _, blocked := blockedReads.Load(uid); blocked {
		return nil, errMemoryReadBlocked
	}
	var content []byte
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		content, err = r.ReadMemoryFile(pid, name)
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
