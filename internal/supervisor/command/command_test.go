//go:build unix

package command

import (
	"os"
	"strings"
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

func TestWhatAFinishedCommandStartedMayGoOnWriting(t *testing.T) {
	var r Runner
	done := t.TempDir() + "/done"
	_, err := r.Run(t.Context(), Line{"sh", "-c", `(sleep 0.3; echo more && touch "$0") &`, done}, time.Minute)
	require.NoError(t, err)
	r.Close()
	require.Eventually(t, func() bool { _, err := os.Stat(done); return err == nil }, time.Minute, 10*time.Millisecond)
}

func TestCommandThatTimesOutIsKilledWithItsChildren(t *testing.T) {
	var r Runner
	defer r.Close()
	late := t.TempDir() + "/late"
	result, err := r.Run(t.Context(), Line{"sh", "-c", `(sleep 1; touch "$0") & wait`, late}, 50*time.Millisecond)
	require.EqualError(t, err, "the command did not end in 50ms")
	assert.Equal(t, -1, result.ExitCode)
	time.Sleep(1200 * time.Millisecond)
	assert.NoFileExists(t, late)
}

func TestMissingProgramIsNamed(t *testing.T) {
	var r Runner
	defer r.Close()
	_, err := r.Run(t.Context(), Line{"no-such-program"}, time.Minute)
	require.ErrorContains(t, err, `"no-such-program": executable file not found`)
}
