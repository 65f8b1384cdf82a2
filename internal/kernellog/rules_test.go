package kernellog

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health/errorclass"
)

const faultsFile = "testdata/faults.txt"

// faultCase is one paragraph of faultsFile: kernel log lines, and the messages that they must produce.
type faultCase struct{ lines, want []string }

func readFaultCases(t *testing.T) (cases []faultCase) {
	t.Helper()
	content, err := os.ReadFile(faultsFile)
	require.NoError(t, err)
	for paragraph := range strings.SplitSeq(strings.TrimSpace(string(content)), "\n\n") {
		var c faultCase
		for line := range strings.SplitSeq(paragraph, "\n") {
			if want, ok := strings.CutPrefix(line, "=> "); ok {
				c.want = append(c.want, want)
			} else if !strings.HasPrefix(line, "#") {
				c.lines = append(c.lines, line)
			}
		}
		cases = append(cases, c)
	}
	return cases
}

func TestSyntheticFaults(t *testing.T) {
	table := errorclass.NewTable(nil)
	for _, c := range readFaultCases(t) {
		var got []string
		for _, m := range messagesFrom(t, c.lines...) {
			got = append(got, fmt.Sprintf("%v %s, %v", m.Origin, summarize([]Message{m}), table.Lookup(m.Code, m.Fatal).State))
		}
		assert.Equal(t, c.want, got, strings.Join(c.lines, "\n"))
	}
}

func TestEveryRuleHasAFixture(t *testing.T) {
	matched := map[*rule]bool{}
	for _, c := range readFaultCases(t) {
		for _, line := range c.lines {
			_, r := parse([]byte(line))
			matched[r] = true
		}
	}
	for _, set := range ruleSets {
		for i, r := range set.rules {
			assert.True(t, matched[&set.rules[i]], "add a line to %s for the %v rule %s", faultsFile, set.origin, r.pattern)
		}
	}
}

func TestEveryRuleHasAClass(t *testing.T) {
	table := errorclass.NewTable(nil)
	for _, set := range ruleSets {
		for _, r := range set.rules {
			for _, code := range append([]string{r.code}, r.duplicateOf...) {
				if code != "" {
					assert.NotEqual(t, "unknown", table.Lookup(code, false).Name, code)
				}
			}
		}
	}
}
