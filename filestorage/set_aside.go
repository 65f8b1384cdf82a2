package filestorage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

const (
	setAsideInfix = ".set-aside."
	// maxSetAside keeps a disk that damages every new file from being filled with them.
	maxSetAside = 10
	// setAsideInterval is how often the files that were set aside are looked for, while there are any.
	setAsideInterval = 10 * time.Second
)

// setAside renames the file, and reports it as a problem until the operator deletes it.
func (f *file) setAside(reason error) error {
	if len(f.listSetAside()) >= maxSetAside {
		return fmt.Errorf("%d files have already been set aside; delete %s*", maxSetAside, f.path+setAsideInfix)
	}
	kept := f.path + setAsideInfix + time.Now().UTC().Format("20060102T150405.000000000Z")
	if err := os.Rename(f.path, kept); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	f.reportUntilDeleted(kept, fmt.Sprintf("was set aside because %v", reason))
	return nil
}

// reportEarlierSetAside reports the files that an earlier collector set aside.
func (f *file) reportEarlierSetAside() {
	for _, kept := range f.listSetAside() {
		f.reportUntilDeleted(kept, "was set aside because it could not be used")
	}
}

func (f *file) listSetAside() []string {
	directory, name := filepath.Split(f.path)
	entries, _ := os.ReadDir(filepath.Clean(directory)) // Opening the file reports a directory that cannot be read.
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name+setAsideInfix) {
			paths = append(paths, directory+entry.Name())
		}
	}
	return paths
}

func (f *file) reportUntilDeleted(path, what string) {
	f.problems.Set(client.ProblemStorage, path, what+", and a new file is in use. Some stored data may be lost. Check the disk, then delete this file")
	go func() {
		for {
			select {
			case <-f.closed:
				return
			case <-time.After(setAsideInterval):
			}
			if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
				f.problems.Clear(client.ProblemStorage, path)
				return
			}
		}
	}()
}
