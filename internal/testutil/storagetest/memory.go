// Package storagetest has storage in memory, which a test can make fail or hang.
package storagetest

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
)

// ErrFull is the error of a full disk.
var ErrFull = errors.New("no space left")

// Memory is a storage extension and its client. It has no transactions, and cannot list its keys.
type Memory struct {
	storage.Client
	component.StartFunc
	component.ShutdownFunc

	mu     sync.Mutex
	Values map[string][]byte
	// before may block an operation, or fail it and the rest of its batch.
	before       func(*storage.Operation) error
	WrittenBytes int
}

// New returns empty storage.
func New() *Memory { return &Memory{Values: map[string][]byte{}} }

// GetClient implements [storage.Extension].
func (m *Memory) GetClient(context.Context, component.Kind, component.ID, string) (storage.Client, error) {
	return m, nil
}

// Get implements [storage.Client].
func (m *Memory) Get(ctx context.Context, key string) ([]byte, error) {
	get := storage.GetOperation(key)
	err := m.Batch(ctx, get)
	return get.Value, err
}

// Batch implements [storage.Client].
func (m *Memory) Batch(_ context.Context, operations ...*storage.Operation) error {
	m.mu.Lock()
	before := m.before
	m.mu.Unlock()
	for _, o := range operations {
		if before != nil {
			if err := before(o); err != nil {
				return err
			}
		}
		m.apply(o)
	}
	return nil
}

func (m *Memory) apply(o *storage.Operation) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch o.Type {
	case storage.Get:
		o.Value = m.Values[o.Key]
	case storage.Set:
		m.Values[o.Key] = o.Value
		m.WrittenBytes += len(o.Value)
	case storage.Delete:
		delete(m.Values, o.Key)
	}
}

// Close implements [storage.Client].
func (*Memory) Close(context.Context) error { return nil }

// SetBefore sets a function that may block or fail each operation, or removes it if it is nil.
func (m *Memory) SetBefore(before func(*storage.Operation) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.before = before
}

// FailWritesAfter fails every write after the given number.
func (m *Memory) FailWritesAfter(allowed int) {
	m.SetBefore(func(o *storage.Operation) error {
		if o.Type == storage.Get {
			return nil
		}
		allowed--
		if allowed < 0 {
			return ErrFull
		}
		return nil
	})
}

// AfterKill returns a copy of what is stored now.
func (m *Memory) AfterKill() *Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &Memory{Values: maps.Clone(m.Values)}
}

// WithPrefix returns the values whose keys have a prefix.
func (m *Memory) WithPrefix(prefix string) (values []string) {
	for key, value := range m.AfterKill().Values {
		if strings.HasPrefix(key, prefix) {
			values = append(values, string(value))
		}
	}
	return values
}
