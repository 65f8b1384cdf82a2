package filestorage

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	upstream "github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

var owner = component.MustNewID("test")

// directory is the directory of one component's file.
type directory struct {
	t      *testing.T
	kind   component.Kind
	config *Config
	path   string
	// problems are those of the latest client.
	problems *problem.List
}

func newDirectory(t *testing.T, kind component.Kind) *directory {
	config := NewFactory().CreateDefaultConfig().(*Config)
	config.Directory = t.TempDir()
	config.Timeout = 100 * time.Millisecond
	return &directory{t: t, kind: kind, config: config, path: filepath.Join(config.Directory, fileName(kind, owner, ""))}
}

func create(t *testing.T, factory extension.Factory, config component.Config) storage.Extension {
	settings := extension.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	created, err := factory.Create(t.Context(), settings, config)
	require.NoError(t, err)
	return created.(storage.Extension)
}

func (d *directory) clientOf(from storage.Extension) testClient {
	opened, err := from.GetClient(d.t.Context(), d.kind, owner, "")
	require.NoError(d.t, err)
	c := testClient{opened, d.t}
	d.t.Cleanup(c.close)
	return c
}

func (d *directory) open() testClient {
	created := create(d.t, NewFactory(), d.config)
	d.problems = created.(*fileStorage).Problems()
	return d.clientOf(created)
}

// openUpstream opens the file with the Collector's own file_storage.
func (d *directory) openUpstream() testClient {
	return d.clientOf(create(d.t, upstream.NewFactory(), (*upstream.Config)(d.config)))
}

func (d *directory) content() []byte {
	content, err := os.ReadFile(d.path)
	require.NoError(d.t, err)
	return content
}

// overwrite changes the file in place.
func (d *directory) overwrite(content []byte) {
	require.NoError(d.t, os.WriteFile(d.path, content, 0o600))
}

func (d *directory) setAside() []string { return (&file{path: d.path}).listSetAside() }

type testClient struct {
	storage.Client
	t *testing.T
}

func (c testClient) close() { require.NoError(c.t, c.Close(context.Background())) }

func (c testClient) put(records map[string]string) {
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(records)), 20) {
		var sets []*storage.Operation
		for _, key := range keys {
			sets = append(sets, storage.SetOperation(key, []byte(records[key])))
		}
		require.NoError(c.t, c.Batch(c.t.Context(), sets...))
	}
}

// get returns those of the records' keys that are stored, with their stored values.
func (c testClient) get(records map[string]string) map[string]string {
	found := map[string]string{}
	for key := range records {
		value, err := c.Get(c.t.Context(), key)
		require.NoError(c.t, err)
		if value != nil {
			found[key] = string(value)
		}
	}
	return found
}

// sampleRecords fill branch, leaf and overflow pages.
func sampleRecords() map[string]string {
	records := map[string]string{}
	for i := range 80 {
		records[fmt.Sprintf("key%03d", i)] = fmt.Sprintf("%0*d", 300+i/79*10_000, i)
	}
	return records
}

// damages returns damaged copies of a file, by name. They are the same in each run.
func damages(original []byte) map[string][]byte {
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	all := map[string][]byte{"empty": {}, "text": []byte("not a database")}
	pageSize, used := os.Getpagesize(), len(bytes.TrimRight(original, "\x00"))
	for at := 0; at < used; at += pageSize {
		change := func(name string, apply func(page []byte)) {
			damaged := slices.Clone(original)
			apply(damaged[at : at+pageSize])
			all[fmt.Sprint(name, " at ", at)] = damaged
		}
		change("zeros", func(page []byte) { clear(page) })
		change("random page", func(page []byte) { _, _ = source.Read(page) })
		change("random content", func(page []byte) { _, _ = source.Read(page[pageHeaderSize:]) })
		change("flipped bit", func(page []byte) { page[random.IntN(100)] ^= 1 << random.IntN(8) })
		change("other page", func(page []byte) { copy(page[8:], original[random.IntN(used/pageSize)*pageSize+8:]) })
		all[fmt.Sprint("truncated to ", at)] = original[:at]
		all[fmt.Sprint("truncated after ", at)] = original[:at+random.IntN(pageSize)]
	}
	return all
}
