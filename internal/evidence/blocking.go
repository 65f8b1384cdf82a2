package evidence

import (
	"context"
	"errors"
	"sync"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

var errBlocked = errors.New("the read does not end: the process or its file system hangs")

// semaphores has a semaphore for each key that is in use.
type semaphores[Key comparable] struct {
	size  int
	mu    sync.Mutex
	byKey map[Key]*semaphore
}

type semaphore struct {
	slots chan struct{}
	// users counts the callers that have a slot or wait for one.
	users int
}

func (s *semaphores[Key]) acquire(ctx context.Context, key Key) (release func(), err error) {
	slots := s.addUsers(key, 1)
	select {
	case slots <- struct{}{}:
		return func() {
			<-slots
			s.addUsers(key, -1)
		}, nil
	case <-ctx.Done():
		s.addUsers(key, -1)
		return nil, errBlocked
	}
}

func (s *semaphores[Key]) addUsers(key Key, change int) chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey == nil {
		s.byKey = map[Key]*semaphore{}
	}
	entry := s.byKey[key]
	if entry == nil {
		entry = &semaphore{slots: make(chan struct{}, s.size)}
		s.byKey[key] = entry
	}
	entry.users += change
	if entry.users == 0 {
		delete(s.byKey, key)
	}
	return entry.slots
}

// blockingReads limits one kind of read that cannot be cancelled, and that occupies a thread while it hangs.
// The limits outlast a reload of the configuration, as such a read does.
type blockingReads[Result any] struct {
	byProcess semaphores[host.Instance]
	byUser    semaphores[uint32]
}

func newBlockingReads[Result any](perUser int) *blockingReads[Result] {
	return &blockingReads[Result]{byProcess: semaphores[host.Instance]{size: 1}, byUser: semaphores[uint32]{size: perUser}}
}

// do returns errBlocked if the context ends before the read.
func (b *blockingReads[Result]) do(ctx context.Context, process *host.Member, read func() (Result, error)) (none Result, err error) {
	releaseProcess, err := b.byProcess.acquire(ctx, process.Instance)
	if err != nil {
		return none, err
	}
	releaseUser, err := b.byUser.acquire(ctx, process.UID)
	if err != nil {
		releaseProcess()
		return none, err
	}
	var result Result
	done := make(chan error, 1)
	go func() {
		defer releaseProcess()
		defer releaseUser()
		var err error
		result, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, errBlocked
	}
}
