//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// installed returns the command of a program that not every developer has.
func installed(tb testing.TB, name string, args ...string) *exec.Cmd {
	tb.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") != "true" {
		tb.Skipf("there is no %s", name)
	}
	return exec.Command(name, args...)
}

// succeed runs a command, with more in its environment, and returns what it printed.
func succeed(tb testing.TB, command *exec.Cmd, env ...string) string {
	tb.Helper()
	command.Env = append(command.Environ(), env...)
	output, err := command.CombinedOutput()
	require.NoError(tb, err, "%s\n%s", command, output)
	return string(output)
}

func textOf(tb testing.TB, elements ...string) string {
	tb.Helper()
	content, err := os.ReadFile(filepath.Join(elements...))
	require.NoError(tb, err)
	return string(content)
}

// quickReceiver is the settings that make a shipped configuration quick, and keep it from this host's kernel log and kubelet.
func (s *site) quickReceiver(more string) string {
	for _, name := range []string{"proc", "sys"} {
		require.NoError(s.tb, os.Symlink("/"+name, s.path(name)))
	}
	return s.expand(receiverWith("{collection_interval: 100ms, initial_delay: 0s, root_path: DIR, kernel_log: {enabled: false}, " + more + "}"))
}

// installation is make install, which is told that bin is up to date because other tests are running it.
func installation(variables ...string) *exec.Cmd {
	return exec.Command("make", append([]string{"-C", repository, "-o", "build", "install", "PREFIX=", "SYSCONFDIR=", "DESTDIR="}, variables...)...)
}

func TestInstallStagesUnderDestdir(t *testing.T) {
	t.Parallel()
	for variables, want := range map[string]struct{ prefix, settings string }{
		"":                                   {"/usr/local", "/etc"},
		"PREFIX=/usr/":                       {"/usr", "/etc"},
		"PREFIX=/opt/R&D tools":              {"/opt/R&D tools", "/opt/R&D tools/etc"},
		"PREFIX=/opt/a,SYSCONFDIR=/srv/conf": {"/opt/a", "/srv/conf"},
		"PREFIX=~/.local,HOME=/home/ml":      {"/home/ml/.local", "/home/ml/.local/etc"},
	} {
		root := filepath.Join(t.TempDir(), "it's a root")
		succeed(t, installation(append(strings.FieldsFunc(variables, func(r rune) bool { return r == ',' }), "DESTDIR="+root)...))

		assert.Contains(t, succeed(t, exec.Command(root+want.prefix+"/bin/devicehealth", "--help")), "Usage")
		config := want.settings + "/devicehealth/config.yaml"
		assert.Equal(t, textOf(t, repository, "deploy/collector/config.yaml"), textOf(t, root, config))
		unit := textOf(t, root, want.prefix, "lib/systemd/system/devicehealth.service")
		assert.Contains(t, unit, `ExecStart="`+want.prefix+`/bin/otelcol-devicehealth" --config "`+config+`"`)
		assert.NotContains(t, unit, root)
	}
}

func TestInstallKeepsTheOperatorsSettings(t *testing.T) {
	t.Parallel()
	prefix := t.TempDir()
	succeed(t, installation("PREFIX="+prefix))
	kept := map[string]bool{"etc/devicehealth/config.yaml": true, "etc/devicehealth/environment": true, "lib/systemd/system/devicehealth.service": false}
	for name := range kept {
		require.NoError(t, os.WriteFile(filepath.Join(prefix, name), []byte("edited"), 0o600))
	}
	succeed(t, installation("PREFIX="+prefix))
	for name, want := range kept {
		assert.Equal(t, want, textOf(t, prefix, name) == "edited", name)
	}
}

func TestInstallRefusesAPrefixThatAUnitCannotName(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	output, err := installation("PREFIX=/opt/100%", "DESTDIR="+root).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "cannot name /opt/100%")
	assert.NoDirExists(t, root+"/opt")
}
