package evidence

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

const waiting = "backward backward backward backward backward backward backward backward"

// cluster returns each host's output under srun. Each rank has four helpers.
func cluster(hosts int, special map[int]string) (outputs []string) {
	for i := range hosts {
		e := report(fmt.Sprint("node", i), 8*i, cmp.Or(special[i], waiting)+strings.Repeat(" do_sys_poll+helper", 32))
		e.Output = []string{`{"subject": "a line with \\ } and a space at its end `}
		outputs = append(outputs, JSONOfTask(e, i))
	}
	return outputs
}

// mixed takes 1,024 bytes or less from each output in turn, as srun does.
func mixed(outputs []string, labelled bool) string {
	var text strings.Builder
	for outputs = slices.Clone(outputs); slices.Max(outputs) != ""; text.WriteString("srun: a warning\n") {
		for i, output := range outputs {
			part := output[:min(len(output), 1024)]
			if end := strings.IndexByte(part, '\n'); end >= 0 {
				part = part[:end+1]
			}
			outputs[i] = output[len(part):]
			if labelled && part != "" {
				part = fmt.Sprintf("%3d: %s\n", i, strings.TrimSuffix(part, "\n"))
			}
			text.WriteString(part)
		}
	}
	return text.String()
}

func mergeText(tb testing.TB, text string, wantReports, wantDamaged int) *client.Evidence {
	tb.Helper()
	reports, damaged, err := ReadReports(strings.NewReader(text))
	require.NoError(tb, err)
	require.Len(tb, reports, wantReports)
	require.Equal(tb, wantDamaged, damaged)
	return Merge(reports)
}

func TestReportsAreFoundInWhatSrunGives(t *testing.T) {
	tasks := cluster(3, map[int]string{1: strings.Replace(waiting, "backward", "lock", 1)})
	var oneLine, indented []string
	for _, output := range tasks {
		var e client.Evidence
		require.NoError(t, json.Unmarshal([]byte(output), &e), "a task's output is valid JSON")
		oneLine = append(oneLine, JSON(&e))
		indented = append(indented, encode(&e, "  "))
	}
	for name, text := range map[string]string{
		"mixed": mixed(tasks, false), "labelled": mixed(tasks, true), "long lines, cut and labelled": mixed(oneLine, true),
		"indented and labelled": mixed(indented, true), "indented": strings.Join(indented, "other text\n"),
		"with other JSON": strings.Join(oneLine, "{\"loss\": 1}\n{unfinished\n"), "no newlines": strings.ReplaceAll(strings.Join(oneLine, ""), "\n", ""),
	} {
		merged := mergeText(t, text, 3, 0)
		assert.Equal(t, []client.Suspect{{Host: "node1", PID: 100, Rank: new(8), Location: "save (train.py:7)"}}, merged.Suspects, name)
		assert.Contains(t, Text(merged), "rank 8 (pid 100) on node1", name)
	}
	mergeText(t, oneLine[0][:500]+"\n"+oneLine[1]+oneLine[2][:500], 1, 2)
}

func TestMergeJudgesAllRanksTogether(t *testing.T) {
	merge := func(reports ...*client.Evidence) *client.Evidence {
		var values []client.Evidence
		for _, e := range reports {
			values = append(values, *e)
		}
		return Merge(values)
	}
	assert.Equal(t, "2 outside_collective", verdict(merge(report("a", 0, "backward"), report("b", 1, "backward"), report("c", 2, "lock"))))
	assert.Empty(t, verdict(merge(report("a", 0, "backward lock"), report("b", 2, "lock lock"))), "one host's suspect is none among all")
	assert.Equal(t, "2 dead", verdict(merge(report("a", 0, "backward backward"), report("b", 3, "backward backward backward"))))
	assert.Empty(t, verdict(merge(report("a", 0, "backward Z"), report("b", 1, "backward"))), "the rank runs on another host")
	assert.Len(t, merge(report("a", 0, waiting), report("a", 0, waiting)).Processes, 8)

	incomplete := merge(report("a", 0, waiting), report("c", 16, waiting))
	assert.Empty(t, incomplete.Suspects)
	assert.Equal(t, []string{"8 of the ranks up to 23: check that every host has sent a report"}, incomplete.Missing)
}

func TestEvidenceOfAnEventIsSmallAndPrintable(t *testing.T) {
	e := report("node\x1b[2J", 0, strings.Repeat("backward ", 500)+"lock")
	e.Output = slices.Repeat([]string{strings.Repeat("<\x1b\xff\n", 5000)}, 100)
	short := ForEvent(e)
	encoded, err := json.Marshal(short)
	require.NoError(t, err)
	assert.LessOrEqual(t, len(encoded), MaxEventSize)
	assert.NotContains(t, string(encoded), `\u001b`)
	assert.NotContains(t, string(encoded), `\n`)
	assert.Equal(t, "500 outside_collective", verdict(short))
	assert.Equal(t, 500, *short.Processes[len(short.Processes)-1].Rank, "the suspect's process is kept")
	assert.Equal(t, []string{shortenedNote}, short.Missing)
}

func BenchmarkMerge1000Hosts(b *testing.B) {
	text := mixed(cluster(1000, map[int]string{700: strings.Replace(waiting, "backward", "lock", 1)}), false)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		require.Contains(b, Text(mergeText(b, text, 1000, 0)), "rank 5600 (pid 100) on node700")
	}
}
