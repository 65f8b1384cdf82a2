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

// Storage is the part of a storage extension's client that this package uses.
type Storage interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Set(ctx context.Context, key string, value []byte) error
	Close(ctx context.Context) error
}

// Connect returns the receiver's client of a storage extension. It returns an error only for a configuration
// mistake. If the storage does not work, it logs that and returns nil, because monitoring is more important than
// storing state.
func Connect(ctx context.Context, host component.Host, extension, receiver component.ID, logger *zap.Logger) (Storage, error) {
	provider, ok := host.GetExtensions()[extension].(storage.Extension)
	if !ok {
		return nil, fmt.Errorf("storage is %q: give a storage extension, such as file_storage, that is listed in service::extensions", extension)
	}
	client, err := provider.GetClient(ctx, component.KindReceiver, receiver, "")
	if err != nil {
		logger.Error("Cannot open the storage; state will be lost when this collector stops", zap.Error(err))
		return nil, nil
	}
	return client, nil
}

// load returns the stored document, or an empty document. writable is false if the stored state must not be
// overwritten.
func load(ctx context.Context, client Storage, logger *zap.Logger) (_ *Document, writable bool) {
	stored, err := client.Get(ctx, stateKey)
	if err != nil {
		logger.Error("Cannot read the stored state; it is left unchanged, and no new state will be stored", zap.Error(err))
		return &Document{}, false
	}
	if stored == nil {
		return &Document{}, true
	}
	document, problem := decode(stored)
	if problem == nil {
		return document, true
	}
	backupKey := stateKey + ".set-aside." + time.Now().UTC().Format("20060102T150405.000000000Z")
	if err := client.Set(ctx, backupKey, stored); err != nil {
		logger.Error("Cannot use or back up the stored state; it is left unchanged, and no new state will be stored",
			zap.NamedError("problem", problem), zap.Error(err))
		return &Document{}, false
	}
	logger.Error("Cannot use the stored state; it was copied to a backup key, and monitoring starts with empty state", zap.NamedError("problem", problem), zap.String("key", backupKey))
	return &Document{}, true
}

// reloadState holds the state of each receiver without writable storage from its shutdown until its next start, so
// that a configuration reload loses nothing.
var reloadState sync.Map
