//go:build unix

package command

import (
	"context"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheTailOfTheOutputIsKept(t *testing.T) {
	var r Runner
	defer r.Close()
	result, err := r.Run(t.Context(), Line{"sh", "-c", `head -c 3000000 /dev/zero | tr '\0' x; sleep 0.3; printf '\377end' >&2; exit 4`}, time.Minute)
	require.EqualError(t, err, "the command ended with exit status 4")
	assert.Equal(t, 4, result.ExitCode)
	assert.Equal(t, strings.Repeat("x", tailSize-4)+"?end", result.Output)
}

func TestBackgroundProcessCanWriteAfterTheRunnerIsClosed(t *testing.T) {
	var r Runner
	dir := t.TempDir()
	done := dir + "/done"
	script := `(while [ -d "$0" ] && [ ! -e "$0/closed" ]; do sleep 0.01; done; echo more && touch "$0/done") &`
	_, err := r.Run(t.Context(), Line{"sh", "-c", script, dir}, time.Minute)
	require.NoError(t, err)
	r.Close()
	require.NoError(t, os.WriteFile(dir+"/closed", nil, 0o600))
	require.Eventually(t, func() bool { _, err := os.Stat(done); return err == nil }, time.Minute, 10*time.Millisecond)
}

func TestCommandThatTimesOutIsKilledWithItsChildren(t *testing.T) {
	var r Runner
	defer r.Close()
	dir := t.TempDir()
	// A child that survives creates the file "survived" as soon as the file "returned" exists.
	script := `(while [ -d "$0" ] && [ ! -e "$0/returned" ]; do sleep 0.01; done; touch "$0/survived") & wait`
	result, err := r.Run(t.Context(), Line{"sh", "-c", script, dir}, 50*time.Millisecond)
	require.EqualError(t, err, "the command did not end in 50ms")
	assert.Equal(t, -1, result.ExitCode)
	require.NoError(t, os.WriteFile(dir+"/returned", nil, 0o600))
	time.Sleep(time.Second)
	assert.NoFileExists(t, dir+"/survived")
}

func TestCommandCanBeKilledWhenTheContextEnds(t *testing.T) {
	dir := t.TempDir()
	r := Runner{KillsOnCancel: true, Env: []string{"DIR=" + dir}}
	defer r.Close()
	require.NoError(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	var reading sync.WaitGroup
	reading.Go(func() {
		// Opening waits for the command's child, and reading ends when that child does.
		pipe, err := os.Open(dir + "/pipe")
		cancel()
		if assert.NoError(t, err) {
			defer pipe.Close()
			output, _ := io.ReadAll(pipe)
			assert.Empty(t, string(output))
		}
	})
	_, err := r.Run(ctx, Line{"sh", "-c", `(sleep 60; echo survived) >"$DIR/pipe" & wait`}, time.Hour)
	require.ErrorIs(t, err, context.Canceled)
	reading.Wait()
}

func TestMissingProgramIsNamed(t *testing.T) {
	var r Runner
	defer r.Close()
	_, err := r.Run(t.Context(), Line{"no-such-program"}, time.Minute)
	require.ErrorContains(t, err, `"no-such-program": executable file not found`)
}
