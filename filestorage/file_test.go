package filestorage

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	upstream "github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"go.opentelemetry.io/collector/component"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

var newRecord = map[string]string{"new": "value"}

func TestFilesAreInterchangeableWithTheCollectorsExtension(t *testing.T) {
	d, records := newDirectory(t, component.KindExporter), sampleRecords()
	theirs := d.openUpstream()
	theirs.put(records)
	theirs.close()

	ours := d.open()
	assert.Equal(t, records, ours.get(records))
	ours.put(newRecord)
	ours.close()
	assert.Empty(t, d.problems.Current())

	theirs = d.openUpstream()
	assert.Equal(t, records, theirs.get(records))
	assert.Equal(t, newRecord, theirs.get(newRecord))
}

func TestFileNamesAreThoseOfTheCollectorsExtension(t *testing.T) {
	d := newDirectory(t, component.KindReceiver)
	theirs := create(t, upstream.NewFactory(), (*upstream.Config)(d.config))
	for _, name := range []string{"", "metrics", "a/b~é", strings.Repeat("long", 100)} {
		id := component.MustNewIDWithName("otlp_grpc", "a.b-c")
		opened, err := theirs.GetClient(t.Context(), component.KindExporter, id, name)
		require.NoError(t, err)
		require.NoError(t, opened.Close(t.Context()))
		assert.FileExists(t, filepath.Join(d.config.Directory, fileName(component.KindExporter, id, name)))
	}
}

func TestDamagedFileIsSetAsideAndReplaced(t *testing.T) {
	records := sampleRecords()
	for writer, openWriter := range map[string]func(*directory) testClient{"ours": (*directory).open, "the Collector's": (*directory).openUpstream} {
		source := newDirectory(t, component.KindReceiver)
		c := openWriter(source)
		c.put(records)
		c.close()
		for name, damaged := range damages(source.content()) {
			d := newDirectory(t, component.KindReceiver)
			d.overwrite(damaged)
			c := d.open()
			found := c.get(records)
			c.put(newRecord)
			c.close()
			if len(d.setAside()) == 0 {
				// The damage is in an unused part. Only our files have a checksum to detect damaged values.
				if writer == "ours" {
					require.Equal(t, records, found, name)
				}
				continue
			}
			kept, err := os.ReadFile(d.setAside()[0])
			require.NoError(t, err)
			require.True(t, bytes.Equal(damaged, kept), name)
			require.Len(t, d.problems.Current(), 1, name)
			if strings.HasPrefix(name, "zeros") || strings.HasPrefix(name, "random page") {
				require.Greater(t, len(found), len(records)/2, "%s: one damaged page must not lose the others", name)
			}
			require.Equal(t, newRecord, d.open().get(newRecord), name)
			require.Len(t, d.setAside(), 1, name)
		}
	}
}

func TestDamageWhileInUseEndsNoProcess(t *testing.T) {
	records := sampleRecords()
	filled := func() (*directory, testClient) {
		d := newDirectory(t, component.KindReceiver)
		c := d.open()
		c.put(records)
		return d, c
	}
	source, _ := filled()
	noticed := 0
	for name, damaged := range damages(source.content()) {
		d, c := filled()
		before, err := os.Stat(d.path)
		require.NoError(t, err)
		d.overwrite(damaged)
		// Damage that comes from the disk leaves the time unchanged.
		require.NoError(t, os.Chtimes(d.path, time.Time{}, before.ModTime()))
		for _, key := range []string{"key000", "key020", "key040", "key060", "key079"} {
			if err := c.Delete(t.Context(), key); err != nil {
				require.ErrorIs(t, err, writeback.ErrRecordsLost, name)
				c.put(newRecord)
				noticed += len(d.setAside())
			}
		}
		c.close()
	}
	assert.Greater(t, noticed, 20)
}

func TestFileThatAnotherProgramChangesIsScannedAgain(t *testing.T) {
	d := newDirectory(t, component.KindReceiver)
	c := d.open()
	c.put(newRecord)
	d.overwrite(bytes.ReplaceAll(d.content(), []byte("value"), []byte("other")))
	require.NoError(t, os.Chtimes(d.path, time.Time{}, time.Now().Add(time.Second)))
	require.ErrorIs(t, c.Delete(t.Context(), "new"), writeback.ErrRecordsLost)
	c.put(newRecord)
	require.Len(t, d.problems.Current(), 1)
	assert.Contains(t, d.problems.Current()[0].Detail, "its checksum is wrong")
}

func TestSomethingElseInPlaceOfTheFileIsSetAside(t *testing.T) {
	for name, place := range map[string]func(path string) error{
		"a directory": func(path string) error { return os.MkdirAll(filepath.Join(path, "inside"), 0o700) },
		"another program's database": func(path string) error {
			db, err := bbolt.Open(path, 0o600, nil)
			require.NoError(t, err)
			return errors.Join(db.Update(func(tx *bbolt.Tx) error {
				_, err := tx.CreateBucket([]byte("other"))
				return err
			}), db.Close())
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			d := newDirectory(t, component.KindReceiver)
			require.NoError(t, place(d.path))
			c := d.open()
			c.put(newRecord)
			c.close()
			assert.Equal(t, newRecord, d.open().get(newRecord))
			require.Len(t, d.problems.Current(), 1, "%s must be reported after a restart too", name)

			require.NoError(t, os.RemoveAll(d.setAside()[0]))
			time.Sleep(2 * setAsideInterval)
			assert.Empty(t, d.problems.Current())
		})
	}
}

func TestRemovedFileIsCreatedAgain(t *testing.T) {
	d := newDirectory(t, component.KindReceiver)
	d.config.CreateDirectory = true
	c := d.open()
	c.put(newRecord)
	require.NoError(t, os.RemoveAll(d.config.Directory))
	require.ErrorIs(t, c.Delete(t.Context(), "new"), writeback.ErrRecordsLost)
	c.put(newRecord)
	assert.FileExists(t, d.path)
}

func TestLockedFileIsLeftAlone(t *testing.T) {
	d := newDirectory(t, component.KindReceiver)
	other := d.openUpstream()
	other.put(newRecord)
	c := d.open()
	require.ErrorContains(t, c.Delete(t.Context(), "new"), "another process has locked it")
	other.close()
	assert.Equal(t, newRecord, c.get(newRecord))
	assert.Empty(t, d.setAside())
}

func TestFileShrinksWhenItsRecordsAreGone(t *testing.T) {
	d := newDirectory(t, component.KindReceiver)
	c := d.open()
	c.put(newRecord)
	c.put(map[string]string{"large": strings.Repeat("x", 2*minFreeToCompact)})
	require.NoError(t, c.Delete(t.Context(), "large"))
	assert.Less(t, len(d.content()), minFreeToCompact/4)
	assert.Equal(t, newRecord, c.get(newRecord))
	assert.Empty(t, d.setAside())
}
