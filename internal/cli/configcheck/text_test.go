package configcheck

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMistakesAreFoundOnTheirLine(t *testing.T) {
	for line, want := range map[string]string{
		"\tkey: value": "a tab", "  - \tvalue": "a tab", "\t# comment": "a tab",
		"\u00a0\u00a0key: value": "no-break space", "key: value\u00a0# comment": "no-break space", "key:\u3000value": `special space ("\u3000")`,
		"key: \u200bvalue": `invisible character ("\u200b")`, "\ufeffkey: value": "invisible character", "\x1b[0mkey: value": `("\x1b")`,
		"```yaml": "code fence", "  ~~~": "code fence", "<<<<<<< HEAD": "merge conflict",
		"key: “value”": "smart quote", "key: \"value”": "smart quote", "key: ‘value’": "smart quote",
		"– value": "dash", "key： value": "full-width", "  key:value": "no space", "  key:'value'": "no space", "key=value": "no space",
		"key: caf\xe9": "not UTF-8",
	} {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			findings := findMistakes("first:" + end + end + line + end + "last: 1" + end)
			require.Len(t, findings, 1, line)
			assert.Equal(t, 3, findings[0].line, line)
			assert.Contains(t, findings[0].message, want, line)
		}
	}
}

func TestValidTextHasNoMistakes(t *testing.T) {
	assert.Empty(t, findMistakes("\ufeff# “Any”\u00a0text\n"+`
a:	1 # it’s
b: "a “quoted” – value"
c: 'a	tab'
d: [http://host:1, "x"]
e::f: Zürich 東京
g:
  - host:4317
`))
}
