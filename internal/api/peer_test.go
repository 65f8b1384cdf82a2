package api

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConnectionsAreLimitedForEachUser(t *testing.T) {
	listener := &peerListener{open: map[uint32]int{}}
	for range maxConnectionsPerUser {
		require.True(t, listener.acquire(alice.UID))
	}
	assert.False(t, listener.acquire(alice.UID))
	assert.True(t, listener.acquire(bob.UID), "another user is not affected")

	listener.release(alice.UID)
	assert.True(t, listener.acquire(alice.UID))
	listener.release(bob.UID)
	assert.NotContains(t, listener.open, bob.UID)
}
