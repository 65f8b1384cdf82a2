//go:build linux

// Command gpu-check checks the collector in its own directory against a real NVIDIA GPU. See docs/gpu-check.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

var version = "unknown"

// The exit statuses.
const (
	exitAgrees = iota
	exitMismatch
	exitIncomplete
)

const usage = `Usage: gpu-check [options] [-- command ...]

Compares the collector's readings with nvidia-smi, idle and under load, times its
NVML calls, and measures how much it slows the load. It also runs devicehealth test
on one free GPU. It changes no GPU setting.
A command replaces the built-in load. The command must keep running, and print one
line for each step of work. All steps must be the same size.

Exit status: 0 the readings agree, 1 a mismatch or a failed device test, 2 the check
could not be finished.

Options:
`

type options struct {
	out, gpu                          string
	share                             bool
	progress                          *regexp.Regexp
	interval, settle, window, timeout time.Duration
	command                           []string
}

func parseOptions() (*options, error) {
	o := &options{progress: regexp.MustCompile("")}
	flag.Usage = func() {
		fmt.Fprint(flag.CommandLine.Output(), usage)
		flag.PrintDefaults()
	}
	flag.StringVar(&o.out, "out", "", "the new `directory` for the report (default gpu-check-DATE-TIME)")
	flag.StringVar(&o.gpu, "gpu", "", "the `index or UUID` of the GPU or MIG instance to run the load on (default the first free one in CUDA_VISIBLE_DEVICES)")
	flag.BoolVar(&o.share, "share", false, "run the load even if the GPU is in use")
	flag.Func("progress", "count only the command's lines that match this `regexp`", func(text string) (err error) {
		o.progress, err = regexp.Compile(text)
		return err
	})
	flag.DurationVar(&o.interval, "interval", 125*time.Millisecond, "the fast collection interval")
	flag.DurationVar(&o.settle, "settle", 10*time.Second, "how long the load runs before it is measured")
	flag.DurationVar(&o.window, "window", 10*time.Second, "the length of each of the nine measurements of throughput")
	flag.DurationVar(&o.timeout, "patience", 90*time.Second, "how long to wait for nvidia-smi, the collector or the load to answer")
	flag.Parse()
	o.command = flag.Args()
	if o.out == "" {
		o.out = time.Now().Format("gpu-check-20060102-150405")
	}
	return o, errors.Join(validate.Duration("--interval", o.interval), validate.Duration("--settle", o.settle),
		validate.Duration("--window", o.window), validate.Duration("--patience", o.timeout))
}

func main() {
	status, err := run()
	if err != nil {
		logf("%v", err)
	}
	os.Exit(status)
}

func run() (int, error) {
	o, err := parseOptions()
	if err != nil {
		return exitIncomplete, err
	}
	self, err := os.Executable()
	if err != nil {
		return exitIncomplete, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Restore default signal handling, so that a second signal ends the check even if a child is stuck in the driver.
	context.AfterFunc(ctx, stop)

	s := &session{options: o, bundle: filepath.Dir(self)}
	if err := s.findGPUs(ctx); err != nil {
		return exitIncomplete, err
	}
	if err := os.Mkdir(o.out, 0o750); err != nil {
		return exitIncomplete, fmt.Errorf("%w: set --out to a new directory in a writable location", err)
	}
	// The report is written even after an error, because partial results are useful.
	s.Err = s.runPhases(ctx)
	if err := s.write(); err != nil {
		return exitIncomplete, errors.Join(s.Err, err)
	}
	for _, f := range s.Mismatches() {
		logf("Mismatch (%s, %s): %s is %s, expected %s (%s)", f.Phase, f.Device, f.Series, f.Actual, f.Expected, f.Note)
	}
	fmt.Printf("%s\nThe report is %s. Send the whole directory.\n", printable.Text(s.Headline()), filepath.Join(o.out, reportFile))
	return s.status(), nil
}

// logf prints a progress message to standard error.
func logf(format string, values ...any) {
	fmt.Fprintln(os.Stderr, printable.Text(fmt.Sprintf(format, values...)))
}
