package kernellog

import (
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplayedRecordsKeepTheirTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReaderFixture(t, backlog{sequence: 6})
		r.send("3,5,17000001,-,caller=T9;" + xid(62) + "\n SUBSYSTEM=pci\n DEVICE=+pci:0000:1a:00.0\n")
		r.send(kernelRecord(6, xid(62)))
		replayed := Message{
			Time: bootTime.Add(17*time.Second + time.Microsecond), Sequence: 5, Replayed: true,
			Origin: OriginNVIDIA, Code: "62", Count: 1, PCIAddress: "0000:1a:00.0", PID: 700, ProcessName: "train",
		}
		live := replayed
		live.Time = time.Now()
		live.Sequence = 6
		live.Replayed = false
		assert.Equal(t, []Message{replayed, live}, r.handled())
	})
}

func TestRecordsFromUserSpaceAreIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReaderFixture(t, backlog{})
		for _, header := range []string{"8,1,1,-;", "30,2,1,-;", " 4,3,1,-;", "4,4;", "-1,5,1,-;", ""} {
			r.send(header + xid(79) + "\n")
		}
		r.send("7,6,1,-;" + xid(13) + "\n")
		assert.Equal(t, []string{"13"}, codes(r.handled()))
	})
}

func TestOverwrittenRecordsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReaderFixture(t, backlog{})
		r.send(kernelRecord(10, xid(13)))
		r.failRead(syscall.EPIPE)
		r.failRead(syscall.EPIPE)
		r.send(kernelRecord(51, xid(31)))
		r.send(kernelRecord(90, xid(43)))
		assert.Equal(t, []string{"13", "31", "43"}, codes(r.handled()))
		assert.EqualValues(t, 40, r.Lost())
	})
}

func TestOversizedRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReaderFixture(t, backlog{})
		r.failRead(syscall.EINVAL)
		r.send("4,1,1,-;" + xid(48))
		for range 50 {
			r.send(strings.Repeat("x", readSize))
		}
		r.send(kernelRecord(2, xid(79)))
		r.send(kernelRecord(3, xid(13)))
		assert.Equal(t, []string{"48", "13"}, codes(r.handled()), "the tail of a long line is not a record")
		assert.EqualValues(t, 1, r.Lost())
	})
}

func TestRunReturnsOnCancelOrReadError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReaderFixture(t, backlog{})
		r.send(kernelRecord(1, ringTimeout))
		synctest.Wait()
		r.cancel()
		require.NoError(t, <-r.ended)
		assert.Len(t, r.handled(), 1, "the pending message must be delivered")
		require.NoError(t, r.Close())

		r = newReaderFixture(t, backlog{})
		r.failRead(syscall.EIO)
		require.ErrorIs(t, <-r.ended, syscall.EIO)

		r = newReaderFixture(t, backlog{})
		for range maxFailedReads + 1 {
			r.failRead(syscall.EINVAL)
		}
		require.ErrorIs(t, <-r.ended, syscall.EINVAL)
	})
}
