package filestorage

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"
	"go.opentelemetry.io/collector/extension/xextension/storage"
)

// bucketName is the bucket that has all records.
var bucketName = []byte("default")

var errDamagedInUse = errors.New("it was damaged while in use")

// checksum returns a record's part of the file's checksum, which is the sum over all records. That sum is stored as
// the bucket's sequence number, which the Collector's file_storage leaves at 0.
func checksum(key, value []byte) uint64 {
	if value == nil {
		return 0
	}
	return uint64(crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value))
}

// database is an open bbolt file. Damage makes its methods return [errDamagedInUse] instead of ending the process.
type database struct {
	*bbolt.DB
	file *os.File
	// known describes the file as this process last left it.
	known fs.FileInfo
	// sum is the file's checksum.
	sum uint64
	// size is the number of bytes in the file that bbolt uses, as of the last transaction.
	size int64
}

// openDatabase opens a file. Unless it is opened read-only, it must be new or have passed a [scan].
func openDatabase(path string, config *Config, readOnly bool) (*database, error) {
	d := &database{}
	// The list of free pages is stored, so that bbolt does not scan the file for them after a failed write.
	options := &bbolt.Options{
		ReadOnly: readOnly, Timeout: config.Timeout, NoSync: !config.FSync, MaxSize: int(config.MaxSize), FreelistType: bbolt.FreelistMapType,
		OpenFile: func(name string, flags int, mode fs.FileMode) (_ *os.File, err error) {
			d.file, err = os.OpenFile(name, flags, mode)
			return d.file, err
		},
	}
	err := withoutPanic(func() (err error) {
		d.DB, err = bbolt.Open(path, 0o600, options)
		return err
	})
	if err != nil {
		return nil, err
	}
	if d.known, err = d.file.Stat(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *database) noteOwnChanges() {
	if info, err := d.file.Stat(); err == nil {
		d.known = info
	}
}

// isUnchanged reports whether a file is the one that is open, and no other program has written to it.
func (d *database) isUnchanged(now fs.FileInfo) bool {
	return os.SameFile(now, d.known) && now.Size() == d.known.Size() && now.ModTime().Equal(d.known.ModTime())
}

// withoutPanic turns a panic, or a fault in the memory that maps the file, into an error.
func withoutPanic(call func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w (%v)", errDamagedInUse, cause)
		}
	}()
	return call()
}

// createBucket prepares a new file for use.
func (d *database) createBucket() error {
	defer d.noteOwnChanges()
	return d.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucket(bucketName)
		return err
	})
}

// run applies operations in one transaction.
func (d *database) run(writes bool, operations []*storage.Operation) error {
	if writes {
		if damage := scanWritePages(d.file, d.known.Size()); damage != nil {
			return fmt.Errorf("%w (%w)", errDamagedInUse, damage)
		}
		defer d.noteOwnChanges()
	}
	return withoutPanic(func() error {
		tx, err := d.Begin(writes)
		if err != nil {
			return err
		}
		// After a commit, Rollback does nothing.
		defer func() { _ = tx.Rollback() }()
		if err := d.apply(tx, operations); err != nil {
			return err
		}
		releasePages(d.Info().Data, d.size)
		return nil
	})
}

func (d *database) apply(tx *bbolt.Tx, operations []*storage.Operation) error {
	sum := d.sum
	d.size = tx.Size()
	bucket := tx.Bucket(bucketName)
	if bucket == nil {
		return errDamagedInUse
	}
	// Most keys are written in increasing order, so half-empty pages would stay half empty.
	bucket.FillPercent = 0.9
	for _, operation := range operations {
		key := []byte(operation.Key)
		old := bucket.Get(key)
		var err error
		switch operation.Type {
		case storage.Get:
			operation.Value = bytes.Clone(old)
		case storage.Set:
			value := nonNil(operation.Value)
			sum += checksum(key, value) - checksum(key, old)
			err = bucket.Put(key, value)
		case storage.Delete:
			sum -= checksum(key, old)
			err = bucket.Delete(key)
		}
		if err != nil {
			return err
		}
	}
	if !tx.Writable() {
		return nil
	}
	if err := bucket.SetSequence(sum); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	d.sum = sum
	return nil
}

// nonNil returns an empty value for nil, which stands for a missing record.
func nonNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// minFreeToCompact is the unused space from which a file that is mostly unused is compacted.
const minFreeToCompact = 4 << 20

// mostlyFree reports whether the file should be compacted. That frees disk space, and keeps the list of free pages
// short, which is part of every write.
func (d *database) mostlyFree() bool {
	free := int64(d.Stats().FreeAlloc)
	return free >= minFreeToCompact && free >= d.size/4*3
}
