package filestorage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.opentelemetry.io/collector/extension/xextension/storage"
)

// copyBatchSize limits the bytes in one transaction of a copy, and so the memory that it needs.
const copyBatchSize = 1 << 20

// replace puts a new file in place, with every record that can be read from the old file, if there is one. The old
// file is set aside if a reason is given or it is damaged. If replace fails, the old file stays where it is.
func (f *file) replace(reason error) error {
	temporary := f.path + ".new"
	defer os.Remove(temporary)
	damage, err := f.copyTo(temporary)
	reason = cmp.Or(reason, damage)
	if err == nil {
		err = f.moveIntoPlace(temporary, reason)
	}
	if err != nil && reason != nil {
		return fmt.Errorf("%w, and it cannot be replaced: %w", reason, err)
	}
	return err
}

func (f *file) moveIntoPlace(temporary string, setAsideReason error) error {
	if err := f.closeDatabase(); err != nil {
		return err
	}
	if setAsideReason != nil {
		if err := f.setAside(setAsideReason); err != nil {
			return err
		}
	}
	f.damage = nil
	if err := os.Rename(temporary, f.path); err != nil {
		return err
	}
	if directory, err := os.Open(filepath.Dir(f.path)); err == nil {
		defer directory.Close()
		_ = directory.Sync() // Not every system can sync a directory.
	}
	return nil
}

// copyTo creates a file with the records that can be read.
func (f *file) copyTo(path string) (damage, err error) {
	// A collector that was killed may have left the file.
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	db, err := openDatabase(path, &Config{Timeout: f.config.Timeout}, false)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	writeErr := db.createBucket()
	var batch []*storage.Operation
	size := 0
	write := func() {
		if writeErr == nil {
			writeErr = db.run(true, batch)
		}
		batch = nil
		size = 0
	}
	damage, err = f.scan(func(key, value []byte) {
		batch = append(batch, storage.SetOperation(string(key), value))
		size += len(key) + len(value)
		if size >= copyBatchSize {
			write()
		}
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	write()
	return damage, cmp.Or(err, writeErr, db.Sync())
}
