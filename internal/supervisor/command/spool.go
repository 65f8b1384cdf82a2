package command

import (
	"os"
	"slices"
	"strings"
	"sync"
)

const (
	tailSize  = 2 << 10
	spoolSize = 1 << 20
)

// spool collects a command's output in an unlinked file. With a pipe, SIGPIPE would kill
// the processes that the command left running as soon as the collector stopped reading.
type spool struct {
	mu   sync.Mutex
	file *os.File
	// trimmedTail is the end of the output that trim removed from the file.
	trimmedTail []byte
}

// renew returns a new file, or nil if no temporary file can be created.
func (s *spool) renew() *os.File {
	s.close()
	created, err := os.CreateTemp("", "devicehealth-command")
	if err != nil {
		return nil
	}
	defer created.Close()
	defer os.Remove(created.Name())
	s.mu.Lock()
	defer s.mu.Unlock()
	// With O_APPEND, the file can be truncated while processes write to it.
	s.file, _ = os.OpenFile(created.Name(), os.O_RDWR|os.O_APPEND, 0)
	return s.file
}

func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		_ = s.file.Close()
	}
	s.file = nil
	s.trimmedTail = nil
}

// readTail returns the last tailSize bytes of the output, and the size of the file.
func (s *spool) readTail() ([]byte, int64) {
	info, err := s.file.Stat()
	if err != nil {
		return s.trimmedTail, 0
	}
	last := make([]byte, min(info.Size(), tailSize))
	n, _ := s.file.ReadAt(last, info.Size()-int64(len(last)))
	all := slices.Concat(s.trimmedTail, last[:n])
	return all[max(0, len(all)-tailSize):], info.Size()
}

func (s *spool) trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, size := s.readTail()
	if size <= spoolSize {
		return
	}
	if err := s.file.Truncate(0); err == nil {
		s.trimmedTail = last
	}
}

func (s *spool) tail() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, _ := s.readTail()
	return strings.TrimSpace(strings.ToValidUTF8(string(last), "?"))
}
