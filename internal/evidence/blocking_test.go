package evidence

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

func TestReadsThatHangAreLimitedAndBlockNoOtherUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := newBlockingReads[int](2)
		hung := make(chan struct{})
		var started atomic.Int32
		read := func(pid int32, uid uint32, wait chan struct{}) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := reads.do(ctx, &host.Member{Instance: host.Instance{PID: pid}, UID: uid}, func() (int, error) {
				started.Add(1)
				if wait != nil {
					<-wait
				}
				return 0, nil
			})
			return err
		}
		require.ErrorIs(t, read(1, 1000, hung), errBlocked)
		require.ErrorIs(t, read(1, 1000, hung), errBlocked)
		assert.EqualValues(t, 1, started.Load(), "a process has one read at a time")
		require.NoError(t, read(2, 1000, nil))
		require.ErrorIs(t, read(2, 1000, hung), errBlocked)
		require.ErrorIs(t, read(3, 1000, nil), errBlocked)
		require.NoError(t, read(4, 1001, nil))
		close(hung)
		synctest.Wait()
		assert.Empty(t, reads.byUser.byKey)
	})
}
