//go:build linux

package e2e

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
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

var (
	codeBlock    = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func proseOf(t *testing.T, page string) string {
	return codeBlock.ReplaceAllString(textOf(t, page), "")
}

// anchorsOf returns the anchors that GitHub gives to a page's headings.
func anchorsOf(t *testing.T, page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(proseOf(t, page), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

// checkLinks checks every relative link in the Markdown files of a checkout or an archive.
func checkLinks(t *testing.T, root string) {
	links := 0
	require.NoError(t, filepath.WalkDir(root, func(page string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "_build" {
			return cmp.Or(err, fs.SkipDir)
		}
		if filepath.Ext(page) != ".md" {
			return nil
		}
		for _, link := range relativeLink.FindAllStringSubmatch(proseOf(t, page), -1) {
			links++
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && link[2] != "" {
				assert.Contains(t, anchorsOf(t, target), link[2], "%s links to %s", page, target)
			}
		}
		return nil
	}))
	assert.Greater(t, links, 100)
}

func TestNoLinkInTheDocsIsDead(t *testing.T) {
	t.Parallel()
	checkLinks(t, repository)
}
