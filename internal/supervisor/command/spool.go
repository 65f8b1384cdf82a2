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

// spool takes a command's output in a file that has no name. A pipe would kill,
// with SIGPIPE, whatever the command left running once the collector stopped reading.
type spool struct {
	mu   sync.Mutex
	file *os.File
	// kept is the end of what was trimmed away.
	kept []byte
}

// renew returns a new file, or nil where there is nowhere to make one.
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
	// Appending lets the file be emptied under its writers.
	s.file, _ = os.OpenFile(created.Name(), os.O_RDWR|os.O_APPEND, 0)
	return s.file
}

func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		_ = s.file.Close()
	}
	s.file, s.kept = nil, nil
}

// end returns the last of the output, and the size of the file.
func (s *spool) end() ([]byte, int64) {
	info, err := s.file.Stat()
	if err != nil {
		return s.kept, 0
	}
	last := make([]byte, min(info.Size(), tailSize))
	n, _ := s.file.ReadAt(last, info.Size()-int64(len(last)))
	all := slices.Concat(s.kept, last[:n])
	return all[max(0, len(all)-tailSize):], info.Size()
}

func (s *spool) trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last, size := s.end(); size > spoolSize && s.file.Truncate(0) == nil {
		s.kept = last
	}
}

func (s *spool) tail() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, _ := s.end()
	return strings.TrimSpace(strings.ToValidUTF8(string(last), "?"))
}
