// Package filestorage is the file_storage extension of otelcol-devicehealth. It has the configuration and the files
// of the Collector's own file_storage, but no failure of a disk or a file stops the collector.
//
// It does not wrap the Collector's extension. That one opens bbolt in a mode that scans the file on another
// goroutine after each failed write, where a damaged page causes a panic that cannot be recovered.
package filestorage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	upstream "github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

// Config is the configuration of the Collector's file_storage. Compaction and Recreate have no effect, because files
// are always compacted, and always replaced if they are damaged.
type Config upstream.Config

// Validate checks the settings. It does not look at the directory, which may hang or be unusable for now.
func (c *Config) Validate() error {
	withRoot := upstream.Config(*c)
	withRoot.Directory = string(filepath.Separator)
	withRoot.Compaction = &upstream.CompactionConfig{}
	return withRoot.Validate()
}

// NewFactory returns the factory of the file_storage extension.
func NewFactory() extension.Factory {
	original := upstream.NewFactory()
	return extension.NewFactory(
		original.Type(),
		func() component.Config { return (*Config)(original.CreateDefaultConfig().(*upstream.Config)) },
		func(_ context.Context, settings extension.Settings, config component.Config) (extension.Extension, error) {
			return &fileStorage{config: config.(*Config), problems: problem.NewList(settings.Logger)}, nil
		},
		original.Stability(),
	)
}

type fileStorage struct {
	component.StartFunc
	component.ShutdownFunc
	config   *Config
	problems *problem.List
}

// Problems returns the extension's problems, which the receiver reports with its own.
func (s *fileStorage) Problems() *problem.List { return s.problems }

// GetClient implements [storage.Extension]. An exporter's queue drops its data when storage fails, so its client
// keeps the data in memory. Other components get the errors.
func (s *fileStorage) GetClient(ctx context.Context, kind component.Kind, id component.ID, name string) (storage.Client, error) {
	f := newFile(filepath.Join(s.config.Directory, fileName(kind, id, name)), s.config, s.problems)
	if kind == component.KindExporter {
		return batchClient{newBuffered(ctx, f, "queue of "+id.String()+" for "+name)}, nil
	}
	return batchClient{f}, nil
}

const maxFileName = 255

var unsafeInFileName = regexp.MustCompile(`[^a-zA-Z0-9._-]`)

// fileName returns the name that the Collector's file_storage uses.
func fileName(kind component.Kind, id component.ID, name string) string {
	parts := []string{strings.ToLower(kind.String()), id.Type().String(), id.Name()}
	if name != "" {
		parts = append(parts, name)
	}
	escape := func(character string) string { return fmt.Sprintf("~%04X", []rune(character)[0]) }
	escaped := unsafeInFileName.ReplaceAllStringFunc(strings.Join(parts, "_"), escape)
	if len(escaped) > maxFileName {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(escaped)))
	}
	return escaped
}

type batcher interface {
	Batch(context.Context, ...*storage.Operation) error
	Close(context.Context) error
}

// batchClient implements the other methods of [storage.Client] with Batch.
type batchClient struct{ batcher }

func (c batchClient) Get(ctx context.Context, key string) ([]byte, error) {
	get := storage.GetOperation(key)
	err := c.Batch(ctx, get)
	return get.Value, err
}

func (c batchClient) Set(ctx context.Context, key string, value []byte) error {
	return c.Batch(ctx, storage.SetOperation(key, value))
}

func (c batchClient) Delete(ctx context.Context, key string) error {
	return c.Batch(ctx, storage.DeleteOperation(key))
}
