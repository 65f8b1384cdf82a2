package filestorage

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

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
