package hungmount

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyPathHangsAndOnlyUntilResume(t *testing.T) {
	dir := New(t)
	dir.Hang()
	returned := make(chan struct{}, 1)
	go func() {
		_, _ = os.Stat(dir.Path + "/file")
		returned <- struct{}{}
	}()
	require.NoError(t, os.WriteFile(dir.Direct+"/file", nil, 0o600))
	assert.Never(t, func() bool { return len(returned) > 0 }, 100*time.Millisecond, 10*time.Millisecond)
	dir.Resume()
	<-returned
	assert.FileExists(t, dir.Path+"/file")
}
