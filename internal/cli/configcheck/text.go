package configcheck

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// mistakes are what editors, web pages and chat programs put in a file. In a message, %+q is the pattern's group.
var mistakes = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile("^\\s*(```|~~~)"), "a Markdown code fence (%+q): delete this line"},
	{regexp.MustCompile(`^(<{7}|={7}|>{7})`), "a marker of a merge conflict (%+q): resolve the conflict"},
	{regexp.MustCompile(`^[ -]*(\t)`), "a tab (%+q): indent with spaces"},
	{regexp.MustCompile(`([\x{a0}\x{2007}\x{202f}])`), "a no-break space (%+q): replace it with a plain space"},
	{regexp.MustCompile(`([^\PZ ])`), "a special space (%+q): replace it with a plain space"},
	{regexp.MustCompile(`([^\PC\t])`), "an invisible character (%+q): delete it"},
	{regexp.MustCompile(`([‘’‚“”„«»])`), `a smart quote (%+q): replace it with a straight quote, " or '`},
	{regexp.MustCompile(`([\x{2010}-\x{2015}\x{2212}•])`), "a typographic dash or a bullet (%+q): replace it with -"},
	{regexp.MustCompile(`([\x{ff01}-\x{ff5e}])`), "a full-width character (%+q): replace it with the ASCII character"},
	{regexp.MustCompile(`^ *([a-z_/]+[:=])[^\s:/]`), "no space after a key (%+q): write key: value"},
}

// freeText matches a quoted string or a comment, in which any character may be meant.
var freeText = regexp.MustCompile(`"[^"]*"|'[^']*'|(^|\s)#.*`)

// finding is a likely mistake on one line.
type finding struct {
	line    int
	message string
}

// findMistakes returns the first likely mistake of each line. YAML allows many of them, so they prove nothing.
func findMistakes(text string) []finding {
	var findings []finding
	for i, line := range lineEnd.Split(strings.TrimPrefix(text, "\ufeff"), -1) {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return append(findings, finding{i + 1, "text that is not UTF-8: save the file as UTF-8"})
		}
		if message := describeMistake(line); message != "" {
			findings = append(findings, finding{i + 1, message})
		}
	}
	return findings
}

var lineEnd = regexp.MustCompile(`\r\n|\r|\n`)

func describeMistake(line string) string {
	line = freeText.ReplaceAllString(line, `$1""`)
	for _, mistake := range mistakes {
		if match := mistake.pattern.FindStringSubmatch(line); match != nil {
			return fmt.Sprintf(mistake.message, match[1])
		}
	}
	return ""
}
