package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/direct"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// stallReports collects the evidence of each stall, prints it, and gives it to --on-stall-command.
type stallReports struct {
	config   *Config
	command  *command
	messages *messages
	// step is nil unless the command is one of several tasks of srun.
	step  *sharedStep
	ranks evidence.RankHistory
}

// observe remembers the ranks, in case one is killed.
func (s *stallReports) observe() { s.ranks.Observe("/", s.command.PIDs()) }

// collect returns nil if another task collects the evidence of this host.
func (s *stallReports) collect(ctx context.Context) *client.Evidence {
	if s.step != nil && !s.step.claimStall(ctx) {
		return nil
	}
	explainer := evidence.NewLocal(s.devices)
	request := &evidence.Request{
		Subject: "target " + s.config.ID, PIDs: s.command.PIDs(), History: &s.ranks, Stalled: true,
		Output: s.command.output.last.bytes(),
	}
	// The tasks of srun are children of Slurm's daemon.
	if s.step != nil {
		request.PIDs = append(request.PIDs, evidence.SlurmTasks(ctx, explainer.Root, s.step.job, s.step.number)...)
	} else if job, inJob := numberIn("SLURM_JOB_ID"); inJob && slices.ContainsFunc(request.PIDs, isSrun) {
		request.PIDs = append(request.PIDs, evidence.SlurmTasks(ctx, explainer.Root, job, evidence.AnyStep)...)
	}
	return explainer.Explain(ctx, request)
}

func isSrun(pid int32) bool {
	member, _ := host.Root("/").Member(pid)
	return member.Name == "srun"
}

func (s *stallReports) devices(ctx context.Context) []device.Snapshot {
	socket, err := s.config.Sockets.First(ctx)
	if err != nil {
		return direct.Snapshots(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, finalReportTimeout)
	defer cancel()
	collector := client.New(socket)
	defer collector.Close()
	snapshots, _ := collector.Devices(ctx) // The rest of the evidence needs no devices.
	return snapshots
}

// print leaves out the output, which is just above. A job with no ranks and no stacks has nothing to show but a suspect.
func (s *stallReports) print(found *client.Evidence) {
	hasRanks := slices.ContainsFunc(found.Processes, func(p client.ProcessEvidence) bool { return p.IsRank })
	if !hasRanks && len(found.Groups)+len(found.Suspects)+len(found.DeviceEvents) == 0 {
		return
	}
	shown := *found
	shown.Output = nil
	s.printLines(evidence.Text(&shown))
}

func (s *stallReports) printLines(text string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, "\r\n"); line != "" {
			s.messages.printf("%s", line)
		}
	}
}

// handle returns when the command may be stopped.
func (s *stallReports) handle(ctx context.Context, found *client.Evidence) {
	if found != nil && s.config.OnStallCommand != "" {
		if err := s.runCommand(ctx, found); err != nil {
			s.messages.printf("--on-stall-command failed: %v.", err)
		}
	}
	if s.step != nil {
		s.step.finishStall(ctx, found != nil)
	}
}

// runCommand never puts the job's text in the command line or in a variable, where a shell could evaluate it.
func (s *stallReports) runCommand(ctx context.Context, found *client.Evidence) error {
	ctx, cancel := context.WithTimeout(ctx, s.config.OnStallTimeout)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-c", s.config.OnStallCommand)
	var pid, rank, reason string
	if len(found.Suspects) > 0 {
		suspect := found.Suspects[0]
		reason = suspect.Reason.String()
		if suspect.PID != 0 {
			pid = fmt.Sprint(suspect.PID)
		}
		if suspect.Rank != nil {
			rank = strconv.Itoa(*suspect.Rank)
		}
	}
	shell.Env = append(os.Environ(), "DEVICEHEALTH_SUSPECT_PID="+pid, "DEVICEHEALTH_SUSPECT_RANK="+rank, "DEVICEHEALTH_SUSPECT_REASON="+reason)
	shell.Stdin = strings.NewReader(evidence.JSON(found))
	// Its output is printed as messages, so that it is no progress in a log that the job shares.
	printed := &lastBytes{limit: maxCommandOutput}
	shell.Stdout, shell.Stderr = printed, printed
	shell.WaitDelay = drainTimeout
	killWithGroup(shell)
	if err := s.command.StartHelper(shell); err != nil {
		return err
	}
	state := s.command.Wait(shell)
	s.printLines(string(printed.bytes()))
	switch {
	case state.Success():
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("it did not end in %v, which is --on-stall-timeout", s.config.OnStallTimeout)
	default:
		return errors.New(state.String())
	}
}

const maxCommandOutput = 64 << 10

// lastBytes is a writer that keeps the end of what it is given.
type lastBytes struct {
	limit int
	mu    sync.Mutex
	kept  []byte
}

func (l *lastBytes) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kept = append(l.kept, data[max(len(data)-l.limit, 0):]...)
	// Moving the end to the front, only now and then, needs no new memory.
	if len(l.kept) > 2*l.limit {
		l.kept = append(l.kept[:0], l.kept[len(l.kept)-l.limit:]...)
	}
	return len(data), nil
}

func (l *lastBytes) bytes() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.kept[max(len(l.kept)-l.limit, 0):])
}
