package filestorage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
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
	progress             chan struct{}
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
	switch {
	case errors.Is(err, errDamagedInUse):
		f.abandon(err)
		err = writeback.ErrRecordsLost
	case errors.Is(err, bolterrors.ErrMaxSizeReached):
		err = fmt.Errorf("%w: max_size is %d", storage.ErrStorageFull, f.config.MaxSize)
	case err == nil && writes && f.db.mostlyFree() && time.Now().After(f.compactAfter):
		f.compact()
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

// open opens the file read-only. It first creates or replaces the file if that is needed.
func (f *file) open() error {
	if f.config.CreateDirectory {
		permissions, _ := strconv.ParseUint(f.config.DirectoryPermissions, 8, 32) // Validate has checked it.
		if err := os.MkdirAll(filepath.Dir(f.path), fs.FileMode(permissions)); err != nil {
			return err
		}
	}
	f.firstOpen.Do(f.reportEarlierSetAside)
	damage, err := f.damage, error(nil)
	if damage == nil {
		damage, err = f.openIfUndamaged()
	}
	if damage == nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := f.replace(damage); err != nil {
		return err
	}
	return errors.Join(f.openIfUndamaged())
}

// openIfUndamaged returns damage if the file must be replaced, and err if it cannot be used for another reason.
func (f *file) openIfUndamaged() (damage, err error) {
	info, err := os.Stat(f.path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return errNotAFile, nil
	}
	// Opening takes the lock, so that no other process writes during the scan.
	db, openErr := openDatabase(f.path, f.config, true)
	if errors.Is(openErr, bolterrors.ErrTimeout) {
		return nil, errors.New("another process has locked it; give each collector its own directory")
	}
	f.db = db
	var sum uint64
	damage, err = f.scan(func(key, value []byte) { sum += checksum(key, value) })
	if damage != nil || err != nil || openErr != nil {
		return damage, errors.Join(cmp.Or(err, openErr), f.closeDatabase())
	}
	f.db.sum = sum
	return nil, nil
}

var errNotAFile = errors.New("it is not a regular file")

// scan calls visit for each record that can be read. It returns damage if the file must be replaced, and err if it
// cannot be read for another reason.
func (f *file) scan(visit func(key, value []byte)) (damage, err error) {
	info, err := os.Stat(f.path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return errNotAFile, nil
	}
	opened, err := os.Open(f.path)
	if errors.Is(err, fs.ErrPermission) {
		return errOtherOwner, nil
	} else if err != nil {
		return nil, err
	}
	defer opened.Close()
	return scan(opened, info.Size(), func(key, value []byte) {
		writeback.Signal(f.progress)
		visit(key, value)
	}), nil
}

var errOtherOwner = errors.New("its owner or permissions do not let this collector use it")

// makeWritable replaces a file that belongs to another user. If it fails, the file can still be read.
func (f *file) makeWritable() error {
	err := f.reopenForWriting()
	if errors.Is(err, fs.ErrPermission) && f.replace(errOtherOwner) == nil {
		if err := f.open(); err != nil {
			return err
		}
		return f.reopenForWriting()
	}
	return err
}

func (f *file) reopenForWriting() error {
	sum := f.db.sum
	if err := f.closeDatabase(); err != nil {
		return err
	}
	var err error
	f.db, err = openDatabase(f.path, f.config, false)
	if err != nil {
		// If this fails too, the next call opens the file again.
		f.db, _ = openDatabase(f.path, f.config, true)
	}
	if f.db != nil {
		f.db.sum = sum
	}
	return err
}

func (f *file) compact() {
	f.compactAfter = time.Now().Add(compactionRetryDelay)
	if f.replace(nil) == nil {
		f.compactAfter = time.Time{}
	}
}
