//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

func TestEveryYAMLExampleInTheDocsIsValid(t *testing.T) {
	pages, err := filepath.Glob(repository + "/docs/*.md")
	require.NoError(t, err)
	backends, err := filepath.Glob(repository + "/docs/backends/*.md")
	require.NoError(t, err)
	examples := 0
	for _, page := range slices.Concat(pages, backends, []string{repository + "/README.md"}) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, block := range yamlBlock.FindAllStringSubmatch(string(text), -1) {
			examples++
			command := collector("127.0.0.1:1", block[1])
			output, err := exec.Command(binary, append([]string{"validate", actionsGateFlag}, command.Args[1:]...)...).CombinedOutput()
			require.NoError(t, err, "%s\n%s\n%s", page, block[1], output)
		}
	}
	assert.Greater(t, examples, 3)
}
