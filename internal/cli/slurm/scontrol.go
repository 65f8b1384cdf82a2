package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// scontrol runs Slurm's command of that name, and returns its output.
func (h *Hook) scontrol(ctx context.Context, args ...string) (string, error) {
	timeout := h.Timeout / 5
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	command := exec.CommandContext(ctx, "scontrol", args...)
	command.WaitDelay = time.Second
	var errorOutput strings.Builder
	command.Stderr = &errorOutput
	output, err := command.Output()
	line := "scontrol " + strings.Join(args[:min(2, len(args))], " ")
	switch {
	case err == nil:
		return string(output), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("scontrol is not in %s: add its directory to PATH in the script that Slurm runs", os.Getenv("PATH"))
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s did not end in %v: check that slurmctld answers", line, timeout)
	default:
		message := strings.Join(strings.Fields(errorOutput.String()+" "+string(output)), " ")
		return "", fmt.Errorf("%s failed: %.300s", line, cmp.Or(message, err.Error()))
	}
}

// change runs a command of scontrol that changes something, and logs what it has done.
func (h *Hook) change(ctx context.Context, done string, args ...string) error {
	if h.DryRun {
		h.Print(fmt.Sprintf("dry run, would have %s", done))
		return nil
	}
	_, err := h.scontrol(ctx, args...)
	if err == nil {
		h.Log(done)
	}
	return err
}

// findNodeName is for a run by hand. Slurm's name for the node need not be the host's.
func (h *Hook) findNodeName(ctx context.Context) string {
	hostname, _ := os.Hostname()
	hostname, _, _ = strings.Cut(hostname, ".")
	aliases, _ := h.scontrol(ctx, "show", "aliases", hostname)
	if names := strings.Fields(aliases); len(names) == 1 {
		return names[0]
	}
	return hostname
}

func (h *Hook) readNode(ctx context.Context) (node, error) {
	text, err := h.scontrol(ctx, "show", "node", h.Node)
	if err != nil {
		return node{}, err
	}
	return parseNode(text)
}

func (h *Hook) setReason(ctx context.Context, n node, diagnosis string) error {
	reason := reasonOf(diagnosis)
	if reason == n.reason {
		h.Print(fmt.Sprintf("%s stays drained: %s", h.Node, reason))
		return nil
	}
	return h.change(ctx, fmt.Sprintf("drained %s: %s", h.Node, reason), "update", "NodeName="+h.Node, "State=DRAIN", "Reason="+reason)
}

// Requeue puts the job back in the queue. A prolog does that before it fails, because Slurm would also hold the job.
func (h *Hook) Requeue(ctx context.Context) error {
	id := h.JobID
	jobs, err := h.scontrol(ctx, "show", "job", id)
	if err != nil {
		return err
	}
	// The last task of an array has the array's id, and that id alone would requeue every task.
	lastTask := regexp.MustCompile(fmt.Sprintf(`(?m)^JobId=%[1]s ArrayJobId=%[1]s ArrayTaskId=(\d+) `, regexp.QuoteMeta(id)))
	if task := lastTask.FindStringSubmatch(jobs); task != nil {
		id += "_" + task[1]
	}
	return h.change(ctx, "requeued job "+id, "requeue", id)
}
