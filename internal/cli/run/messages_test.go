package run

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBlockedReaderDoesNotBlockMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 5000
		reader, writer := io.Pipe()
		messages := newMessages(writer)
		for i := range count {
			messages.printf("line %d \x1b[2J", i)
		}
		go func() {
			messages.close()
			writer.Close()
		}()
		text, err := io.ReadAll(reader)
		require.NoError(t, err)
		assert.Regexp(t, `^devicehealth: \d\d:\d\d:\d\d line 0 `, string(text))
		assert.NotContains(t, string(text), "\x1b")
		assert.Less(t, strings.Count(string(text), "\n"), count)
	})
}
