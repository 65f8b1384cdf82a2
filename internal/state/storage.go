package state

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"
)

const stateKey = "state"

// Storage is the part of a storage extension's client that is used.
type Storage interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Set(ctx context.Context, key string, value []byte) error
	Close(ctx context.Context) error
}

// Connect returns a receiver's client of a storage extension. Only a mistake in
// the configuration is an error: a storage that does not work is logged, and
// gives nil, because monitoring matters more than its memory.
func Connect(ctx context.Context, host component.Host, extension, receiver component.ID, logger *zap.Logger) (Storage, error) {
	provider, ok := host.GetExtensions()[extension].(storage.Extension)
	if !ok {
		return nil, fmt.Errorf("storage is %q: give a storage extension, such as file_storage, that service::extensions lists", extension)
	}
	client, err := provider.GetClient(ctx, component.KindReceiver, receiver, "")
	if err != nil {
		logger.Error("The storage cannot be opened, so no state will outlive this collector", zap.Error(err))
		return nil, nil
	}
	return client, nil
}

// load returns the stored document, or an empty one. It reports whether the storage may be written.
func load(ctx context.Context, from Storage, logger *zap.Logger) (_ *Document, writable bool) {
	stored, err := from.Get(ctx, stateKey)
	if err != nil {
		logger.Error("The stored state cannot be read; it is left as it is, and no new state is stored", zap.Error(err))
		return &Document{}, false
	}
	if stored == nil {
		return &Document{}, true
	}
	document, problem := decode(stored)
	if problem == nil {
		return document, true
	}
	aside := stateKey + ".set-aside." + time.Now().UTC().Format("20060102T150405.000000000Z")
	if err := from.Set(ctx, aside, stored); err != nil {
		logger.Error("The stored state cannot be used or set aside; it is left as it is, and no new state is stored",
			zap.NamedError("problem", problem), zap.Error(err))
		return &Document{}, false
	}
	logger.Error("The stored state cannot be used; it is set aside, and monitoring starts afresh", zap.NamedError("problem", problem), zap.String("key", aside))
	return &Document{}, true
}

// handedOver holds the state of each receiver that has no storage, from its
// shutdown to its start, so that a reload of the configuration forgets nothing.
var handedOver sync.Map
