package host

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// descriptorWatcher waits for any number of descriptors on one goroutine. With a goroutine for
// each pidfd, the stacks would be most of the memory that a registered target uses.
type descriptorWatcher struct {
	mu sync.Mutex
	// epoll is nil while no descriptor is watched. epollFD is its descriptor.
	epoll   *os.File
	epollFD int
	// callbacks is not keyed by descriptor, because a number can be reused while its old event is being read.
	callbacks map[int32]func()
	lastKey   int32
}

var sharedWatcher descriptorWatcher

// onReadable calls ready once, on a new goroutine, when the descriptor is readable. Call cancel before closing the descriptor.
func onReadable(fd int, ready func()) (cancel func(), err error) {
	w := &sharedWatcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.epoll == nil {
		if err := w.open(); err != nil {
			return nil, err
		}
	}
	w.lastKey++
	key := w.lastKey
	if err := unix.EpollCtl(w.epollFD, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: key}); err != nil {
		w.closeIfUnused()
		return nil, err
	}
	w.callbacks[key] = ready
	return func() { w.remove(key, fd) }, nil
}

func (w *descriptorWatcher) open() error {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	// The Go runtime polls only non-blocking descriptors.
	_ = unix.SetNonblock(fd, true)
	epoll := os.NewFile(uintptr(fd), "epoll")
	conn, err := epoll.SyscallConn()
	if err != nil {
		return errors.Join(err, epoll.Close())
	}
	w.epoll = epoll
	w.epollFD = fd
	w.callbacks = map[int32]func(){}
	go func() { _ = conn.Read(w.dispatch) }() // Read returns when the file is closed.
	return nil
}

// dispatch starts the callback of each readable descriptor. It returns false, to wait for more.
func (w *descriptorWatcher) dispatch(epollFD uintptr) bool {
	var events [64]unix.EpollEvent
	for {
		count, err := unix.EpollWait(int(epollFD), events[:], 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if count <= 0 {
			return false
		}
		w.mu.Lock()
		for _, event := range events[:count] {
			if ready := w.callbacks[event.Fd]; ready != nil {
				go ready()
			}
		}
		w.mu.Unlock()
	}
}

func (w *descriptorWatcher) remove(key int32, fd int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.callbacks[key] == nil {
		return
	}
	delete(w.callbacks, key)
	_ = unix.EpollCtl(w.epollFD, unix.EPOLL_CTL_DEL, fd, nil) // Closing the descriptor also removes it.
	w.closeIfUnused()
}

func (w *descriptorWatcher) closeIfUnused() {
	if len(w.callbacks) == 0 {
		// Close waits for dispatch, which may be waiting for the lock.
		go w.epoll.Close()
		w.epoll = nil
	}
}
