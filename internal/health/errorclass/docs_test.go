package errorclass

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDocsContainTheDefaultTable(t *testing.T) {
	page, err := os.ReadFile("../../../docs/health.md")
	require.NoError(t, err)
	if table := NewTable(nil).Markdown(); !strings.Contains(string(page), table) {
		t.Errorf("the table of error classes in docs/health.md should be:\n%s", table)
	}
}
