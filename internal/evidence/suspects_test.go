package evidence

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

var testStacks = map[string][]client.Frame{
	"backward": {{Function: "_engine_run_backward", File: "torch/autograd/graph.py", Library: true}, {Function: "main", File: "train.py", Line: 18}},
	"barrier":  {{Function: "barrier", File: "torch/distributed/distributed_c10d.py", Library: true}, {Function: "main", File: "train.py", Line: 30}},
	"lock":     {{Function: "wait", File: "threading.py", Library: true}, {Function: "save", File: "train.py", Line: 7}},
	"hook":     {{Function: "hook", File: "train.py", Line: 3}, {Function: "_engine_run_backward", File: "torch/autograd/graph.py", Library: true}},
	"item":     {{Function: "main", File: "train.py", Line: 20}},
	"loader":   {{Function: "_get_data", File: "torch/utils/data/dataloader.py", Library: true}, {Function: "main", File: "train.py", Line: 16}},
}

var testStates = map[string]client.ProcessState{
	"R": client.ProcessRunning, "D": client.ProcessUninterruptibleSleep, "T": client.ProcessStopped, "Z": client.ProcessDead,
}

// report describes one rank with each word. The word's parts, joined by +, are a stack, a state, a GPU's load or a wait channel.
func report(hostName string, firstRank int, words string) *client.Evidence {
	e := &client.Evidence{Subject: "job 42", Host: hostName}
	var groups stackGroups
	for i, word := range strings.Fields(words) {
		p := client.ProcessEvidence{PID: int32(100 + i), Name: "python3", IsRank: true, Rank: new(firstRank + i)}
		for part := range strings.SplitSeq(word, "+") {
			switch {
			case testStacks[part] != nil:
				p.Group = groups.add(testStacks[part])
			case testStates[part] != 0:
				p.State = testStates[part]
			case part == "busy":
				p.GPU = &client.GPULoad{Utilization: new(1.0)}
			case part == "idle", part == "failed":
				p.GPU = &client.GPULoad{Utilization: new(0.0), Failed: part == "failed"}
			case part == "changing":
				p.Changing = true
			case part == "helper":
				p.IsRank, p.Rank = false, nil
			default:
				p.WaitChannel = part
			}
		}
		e.Processes = append(e.Processes, p)
	}
	e.Groups = groups.list
	conclude(e)
	return e
}

func verdict(e *client.Evidence) string {
	var words []string
	for _, s := range e.Suspects {
		words = append(words, fmt.Sprint(*cmp.Or(s.Rank, new(-1)), " ", s.Reason))
	}
	return strings.Join(words, ", ")
}

func TestSuspects(t *testing.T) {
	for ranks, want := range map[string]string{
		"backward backward lock backward":                                 "2 outside_collective",
		"backward barrier backward hook":                                  "3 outside_collective",
		"lock backward":                                                   "0 outside_collective",
		"backward barrier backward backward":                              "1 outside_collective",
		"item item item lock":                                             "3 outside_collective",
		"backward item+R+changing backward backward":                      "1 outside_collective",
		"backward lock lock backward backward backward barrier barrier":   "1 outside_collective, 2 outside_collective",
		"backward backward backward backward loader+helper lock+T+helper": "",
		"lock lock lock lock":                                             "",
		"lock lock backward backward":                                     "",
		"lock lock lock barrier":                                          "",
		"loader loader loader item":                                       "",
		"item+idle item+idle item+idle lock+busy":                         "",
		"item lock": "",
		"lock":      "",
		"backward+changing backward lock backward":       "",
		"backward backward barrier+changing backward":    "",
		"backward backward+T backward lock":              "1 stopped",
		"backward backward+D backward backward":          "1 uninterruptible_sleep",
		"backward backward+D+changing backward backward": "",
		"lock+D lock+D lock+D":                           "",
		"backward Z backward lock":                       "1 dead",
		"Z Z Z lock":                                     "",
		"item+busy item+failed item+busy":                "1 faulty_device",
		"item+failed item+failed":                        "",
		"futex futex nanosleep futex":                    "2 outside_collective",
		"futex R futex futex":                            "1 outside_collective",
		"R R R nanosleep":                                "3 outside_collective",
		"R+busy futex+idle R+busy R+busy":                "1 outside_collective",
		"R R R futex":                                    "",
		"nanosleep nanosleep nanosleep futex":            "",
		"futex futex futex futex":                        "",
		"futex nanosleep":                                "",
		"D+nfs D+nfs D+nfs D+nfs":                        "",
		"do_wait+helper T+helper":                        "-1 stopped",
		"futex+helper futex+helper nanosleep+helper":     "",
	} {
		assert.Equal(t, want, verdict(report("node", 0, ranks)), ranks)
	}
}

func TestTextNamesTheLineInTheJobsOwnCode(t *testing.T) {
	text := Text(report("node", 0, "backward backward lock backward"))
	assert.Contains(t, text, "Suspect: rank 2 (pid 102) is outside the collective that the others wait in, at save (train.py:7).\n")
	assert.Regexp(t, `(?s)Stack 2, rank 2:\n  wait .*Stack 1, ranks 0-1, 3:\n`, text)
}
