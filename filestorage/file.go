package filestorage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	bolterrors "go.etcd.io/bbolt/errors"
	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

// compactionRetryDelay is the wait after a compaction that failed.
const compactionRetryDelay = time.Minute

// file is one component's storage. Each call opens the file if it is not open, and first replaces it if it is damaged.
// The file is read-only until the first write, so that it can be read on a full or read-only disk.
type file struct {
	path     string
	config   *Config
	problems *problem.List
	// progress gets a signal for each record that is checked or copied.
	progress chan struct{}

	closed               chan struct{}
	firstOpen, closeOnce sync.Once

	mu sync.Mutex
	// db is nil while the file is not open.
	db *database
	// damage is why the file must be replaced, if a scan might not find that.
	damage       error
	compactAfter time.Time
}

func newFile(path string, config *Config, problems *problem.List) *file {
	return &file{path: path, config: config, problems: problems, progress: make(chan struct{}, 1), closed: make(chan struct{})}
}

// Batch implements [storage.Client].
func (f *file) Batch(_ context.Context, operations ...*storage.Operation) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	writes := slices.ContainsFunc(operations, isWrite)
	err := f.prepare(writes)
	if err == nil {
		err = f.db.run(writes, operations)
	}
	if err == nil && writes {
		err = f.compactIfMostlyFree()
	}
	switch {
	case errors.Is(err, errDamagedInUse):
		f.abandon(err)
		err = writeback.ErrRecordsLost
	case errors.Is(err, bolterrors.ErrMaxSizeReached):
		err = fmt.Errorf("%w: max_size is %d", storage.ErrStorageFull, f.config.MaxSize)
	}
	return f.withPath(err)
}

// keys returns the keys of all records.
func (f *file) keys() (map[string]bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	keys := map[string]bool{}
	if err := f.prepare(false); err != nil {
		return nil, f.withPath(err)
	}
	damage, err := f.scan(func(key, _ []byte) { keys[string(key)] = true })
	return keys, f.withPath(errors.Join(damage, err))
}

// startEmpty sets the file aside, so that the next call creates a new one.
func (f *file) startEmpty(reason error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.withPath(errors.Join(f.closeDatabase(), f.setAside(reason)))
}

// Close implements [storage.Client].
func (f *file) Close(context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closeOnce.Do(func() { close(f.closed) })
	return f.closeDatabase()
}

func (f *file) withPath(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.path, err)
}

func (f *file) prepare(writes bool) error {
	select {
	case <-f.closed:
		return fs.ErrClosed
	default:
	}
	if f.db == nil {
		if err := f.open(); err != nil {
			return err
		}
	} else if err := f.checkUnchanged(); err != nil {
		return err
	}
	if writes && f.db.IsReadOnly() {
		return f.makeWritable()
	}
	return nil
}

// checkUnchanged closes a file that another program has changed or removed, so that it is scanned before its next use.
func (f *file) checkUnchanged() error {
	info, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !f.db.isUnchanged(info)) {
		return errors.Join(writeback.ErrRecordsLost, f.closeDatabase())
	}
	return nil
}

// abandon stops using a damaged file. It does not wait for Close, because bbolt may still hold a lock after a panic.
func (f *file) abandon(damage error) {
	f.damage = damage
	if f.db != nil {
		go f.db.Close()
		f.db = nil
	}
}

func (f *file) closeDatabase() error {
	if f.db == nil {
		return nil
	}
	defer func() { f.db = nil }()
	return f.db.Close()
}

// compactIfMostlyFree returns an error only for damage. After another failure, the old file is still good.
func (f *file) compactIfMostlyFree() error {
	if !f.db.mostlyFree() || time.Now().Before(f.compactAfter) {
		return nil
	}
	if damage, _ := f.scan(func(_, _ []byte) {}); damage != nil {
		return fmt.Errorf("%w (%w)", errDamagedInUse, damage)
	}
	if f.replace(nil) != nil || f.open() != nil {
		f.compactAfter = time.Now().Add(compactionRetryDelay)
	}
	return nil
}
