package filestorage

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
)

func TestQueueWorksFromMemoryUntilItCanBeWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, records := newDirectory(t, component.KindExporter), sampleRecords()
		c := d.open()
		c.put(records)
		c.close()

		d.config.MaxSize = int64(len(d.content()))
		c = d.open()
		large := map[string]string{"large": strings.Repeat("x", maxUnwrittenBytes/2)}
		c.put(large)
		for i := range 1000 {
			require.NoError(t, c.Set(t.Context(), strconv.Itoa(i), []byte("sent at once")))
			require.NoError(t, c.Delete(t.Context(), strconv.Itoa(i)))
		}
		assert.Len(t, c.Client.(batchClient).batcher.(*buffered).unwritten, 1)
		assert.Equal(t, records, c.get(records))
		assert.Len(t, d.problems.Current(), 1)

		c.put(map[string]string{"second": large["large"]})
		require.ErrorIs(t, c.Set(t.Context(), "third", nil), storage.ErrStorageFull)
		require.NoError(t, c.Delete(t.Context(), "second"))
		c.close()

		// A reload keeps what was not written.
		d.config.MaxSize = 0
		c = d.open()
		c.close()
		assert.Empty(t, d.problems.Current())
		assert.Equal(t, large, d.openUpstream().get(large))
	})
}

func TestQueueStartsWithoutItsDirectoryAndIsWrittenLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDirectory(t, component.KindExporter)
		require.NoError(t, os.Remove(d.config.Directory))
		require.NoError(t, d.config.Validate())
		c := d.open()
		c.put(newRecord)
		assert.Equal(t, newRecord, c.get(newRecord))
		assert.Len(t, d.problems.Current(), 1)

		require.NoError(t, os.Mkdir(d.config.Directory, 0o700))
		time.Sleep(5 * time.Second)
		synctest.Wait()
		assert.Empty(t, d.problems.Current())
		assert.Contains(t, string(d.content()), "newvalue")
	})
}

func TestQueueThatCouldNotBeReadAtTheStartIsNotOverwritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, records := newDirectory(t, component.KindExporter), sampleRecords()
		other := d.openUpstream()
		other.put(records)
		c := d.open()
		assert.Empty(t, c.get(records))
		c.put(newRecord)
		other.close()
		before := d.content()
		c.close()

		require.Len(t, d.setAside(), 1)
		kept, err := os.ReadFile(d.setAside()[0])
		require.NoError(t, err)
		assert.Equal(t, before, kept)
		assert.Equal(t, newRecord, d.open().get(newRecord))
	})
}
