// Command demo runs the built collector on four simulated GPUs. One GPU overheats, and another hangs and recovers. Run it with
// `make demo`.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
)

// steps lists the changes to the scenario, and how long to wait after each.
var steps = []struct {
	caption     string
	add, remove []string
	duration    time.Duration
}{
	{caption: "Four simulated GPUs run under full load.", duration: 2 * time.Second},
	{
		caption:  "GPU 1 warms up, and its driver lowers the clocks.",
		add:      []string{"1 GetTemperature 87", "1 GetMarginTemperature 0", "1 GetCurrentClocksEventReasons 20", "1 GetClockInfo/0 1650"},
		duration: 2 * time.Second,
	},
	{
		caption:  "GPU 1 overheats.",
		add:      []string{"1 GetTemperature 92", "1 GetMarginTemperature -5", "1 GetCurrentClocksEventReasons 68", "1 GetClockInfo/0 495"},
		duration: 6 * time.Second,
	},
	{caption: "Every driver call for GPU 2 hangs.", add: []string{"2 * !hang"}, duration: 4 * time.Second},
	{caption: "GPU 2 recovers.", remove: []string{"2 * !hang"}, duration: 4 * time.Second},
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "devicehealth-demo")
	if err != nil {
		return err
	}
	driver := &nvmltest.Driver{Dir: dir}
	defer func() { err = errors.Join(err, os.RemoveAll(driver.Dir)) }()
	library, err := nvmltest.Compile()
	if err != nil {
		return err
	}
	if err := errors.Join(driver.Install(library), driver.Add(nvmltest.H100s(4)...)); err != nil {
		return err
	}

	collector := exec.CommandContext(ctx, "bin/otelcol-devicehealth", "--config", "examples/terminal.yaml", "--config", "internal/testutil/nvmltest/demo/demo.yaml")
	collector.Env = append(os.Environ(), "LD_LIBRARY_PATH="+driver.Dir)
	collector.Stderr = os.Stderr
	telemetry, err := collector.StdoutPipe()
	if err != nil {
		return err
	}
	if err := collector.Start(); err != nil {
		return err
	}
	stepsDone := make(chan error, 1)
	go func() {
		defer stop()
		stepsDone <- runSteps(ctx, driver)
	}()
	err = display.Stream(telemetry, os.Stdout)
	if ctx.Err() == nil {
		return errors.Join(errors.New("the collector ended early"), err, collector.Process.Kill(), collector.Wait())
	}
	_ = collector.Wait() // It was killed on purpose.
	return <-stepsDone
}

func runSteps(ctx context.Context, driver *nvmltest.Driver) error {
	for _, step := range steps {
		fmt.Printf(">>> %s\n\n", step.caption)
		if err := errors.Join(driver.Add(step.add...), driver.Remove(step.remove...)); err != nil {
			return err
		}
		select {
		case <-time.After(step.duration):
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}
