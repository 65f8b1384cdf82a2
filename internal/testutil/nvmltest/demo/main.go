// Command demo runs the built collector on four simulated GPUs, of which one
// overheats and one hangs and comes back. Run it with `make demo`.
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

// script is what happens, and how long each scene is then left to play.
var script = []struct {
	caption     string
	add, remove []string
	lasts       time.Duration
}{
	{caption: "Four simulated GPUs run under full load.", lasts: 2 * time.Second},
	{
		caption: "GPU 1 warms up, and its driver lowers the clocks.",
		add:     []string{"1 GetTemperature 87", "1 GetMarginTemperature 0", "1 GetCurrentClocksEventReasons 20", "1 GetClockInfo/0 1650"},
		lasts:   2 * time.Second,
	},
	{
		caption: "GPU 1 overheats.",
		add:     []string{"1 GetTemperature 92", "1 GetMarginTemperature -5", "1 GetCurrentClocksEventReasons 68", "1 GetClockInfo/0 495"},
		lasts:   6 * time.Second,
	},
	{caption: "GPU 2 hangs every call that is made to it.", add: []string{"2 * !hang"}, lasts: 4 * time.Second},
	{caption: "GPU 2 comes back.", remove: []string{"2 * !hang"}, lasts: 4 * time.Second},
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	driver := &nvmltest.Driver{}
	if driver.Dir, err = os.MkdirTemp("", "devicehealth-demo"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(driver.Dir)) }()
	library, err := nvmltest.Compile()
	if err != nil {
		return err
	}
	if err := errors.Join(driver.Install(library), driver.Add(nvmltest.H100s(4)...)); err != nil {
		return err
	}

	collector := exec.CommandContext(ctx, "bin/otelcol-devicehealth", "--config", "examples/terminal.yaml", "--config", "internal/testutil/nvmltest/demo/demo.yaml")
	collector.Env, collector.Stderr = append(os.Environ(), "LD_LIBRARY_PATH="+driver.Dir), os.Stderr
	telemetry, err := collector.StdoutPipe()
	if err != nil {
		return err
	}
	if err := collector.Start(); err != nil {
		return err
	}
	played := make(chan error, 1)
	go func() {
		defer stop()
		played <- play(ctx, driver)
	}()
	err = display.Stream(telemetry, os.Stdout)
	if ctx.Err() == nil {
		return errors.Join(errors.New("the collector ended early"), err, collector.Process.Kill(), collector.Wait())
	}
	_ = collector.Wait() // It was killed on purpose.
	return <-played
}

func play(ctx context.Context, driver *nvmltest.Driver) error {
	for _, scene := range script {
		fmt.Printf(">>> %s\n\n", scene.caption)
		if err := errors.Join(driver.Add(scene.add...), driver.Remove(scene.remove...)); err != nil {
			return err
		}
		select {
		case <-time.After(scene.lasts):
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}
