package host

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachReadableDescriptorIsReportedUnlessCancelled(t *testing.T) {
	const count = 200
	readable := make(chan int, count)
	var writers []*os.File
	var wanted []int
	for i := range count {
		reader, writer, err := os.Pipe()
		require.NoError(t, err)
		defer reader.Close()
		cancel, err := onReadable(int(reader.Fd()), func() { readable <- i })
		require.NoError(t, err)
		defer cancel()
		if i%2 == 0 {
			cancel()
		} else {
			wanted = append(wanted, i)
		}
		writers = append(writers, writer)
	}
	for _, writer := range writers {
		require.NoError(t, writer.Close())
	}
	var reported []int
	for range wanted {
		reported = append(reported, <-readable)
	}
	assert.ElementsMatch(t, wanted, reported)
}
