//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// installed returns a command for an optional tool. Outside CI, it skips the test if the tool is missing.
func installed(tb testing.TB, name string, args ...string) *exec.Cmd {
	tb.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") != "true" {
		tb.Skipf("%s is not installed", name)
	}
	return exec.Command(name, args...)
}

// succeed runs a command with extra environment variables, requires exit status 0, and returns the output.
func succeed(tb testing.TB, command *exec.Cmd, env ...string) string {
	tb.Helper()
	command.Env = append(command.Environ(), env...)
	output, err := command.CombinedOutput()
	require.NoError(tb, err, "%s\n%s", command, output)
	return string(output)
}

// textOf returns the content of the file at the joined path.
func textOf(tb testing.TB, elements ...string) string {
	tb.Helper()
	content, err := os.ReadFile(filepath.Join(elements...))
	require.NoError(tb, err)
	return string(content)
}

// quickReceiver returns receiver settings to merge over a shipped configuration. They shorten the
// interval, and keep the collector from reading this host's kernel log and kubelet.
func (s *testHost) quickReceiver(extraSettings string) string {
	for _, name := range []string{"proc", "sys"} {
		require.NoError(s.tb, os.Symlink("/"+name, s.path(name)))
	}
	return s.expand(receiverWith("{collection_interval: 100ms, initial_delay: 0s, root_path: DIR, kernel_log: {enabled: false}, " + extraSettings + "}"))
}

// makeInstall returns a make install command. It does not rebuild bin/, because other tests are running those executables.
func makeInstall(variables ...string) *exec.Cmd {
	return exec.Command("make", append([]string{"-C", repository, "-o", "build", "install", "PREFIX=", "SYSCONFDIR=", "DESTDIR="}, variables...)...)
}

func TestInstallStagesUnderDestdir(t *testing.T) {
	t.Parallel()
	for variables, want := range map[string]struct{ prefix, sysconfdir string }{
		"":                                   {"/usr/local", "/etc"},
		"PREFIX=/usr/":                       {"/usr", "/etc"},
		"PREFIX=/opt/R&D tools":              {"/opt/R&D tools", "/opt/R&D tools/etc"},
		"PREFIX=/opt/a,SYSCONFDIR=/srv/conf": {"/opt/a", "/srv/conf"},
		"PREFIX=~/.local,HOME=/home/ml":      {"/home/ml/.local", "/home/ml/.local/etc"},
	} {
		root := filepath.Join(t.TempDir(), "it's a root")
		succeed(t, makeInstall(append(strings.FieldsFunc(variables, func(r rune) bool { return r == ',' }), "DESTDIR="+root)...))

		assert.Contains(t, succeed(t, exec.Command(root+want.prefix+"/bin/devicehealth", "--help")), "Usage")
		config := want.sysconfdir + "/devicehealth/config.yaml"
		assert.Equal(t, textOf(t, repository, "deploy/collector/config.yaml"), textOf(t, root, config))
		unit := textOf(t, root, want.prefix, "lib/systemd/system/devicehealth.service")
		assert.Contains(t, unit, `ExecStart="`+want.prefix+`/bin/otelcol-devicehealth" --config "`+config+`"`)
		assert.NotContains(t, unit, root)
	}
}

func TestInstallKeepsEditedConfigurationFiles(t *testing.T) {
	t.Parallel()
	prefix := t.TempDir()
	succeed(t, makeInstall("PREFIX="+prefix))
	kept := map[string]bool{"etc/devicehealth/config.yaml": true, "etc/devicehealth/environment": true, "lib/systemd/system/devicehealth.service": false}
	for name := range kept {
		require.NoError(t, os.WriteFile(filepath.Join(prefix, name), []byte("edited"), 0o600))
	}
	succeed(t, makeInstall("PREFIX="+prefix))
	for name, want := range kept {
		assert.Equal(t, want, textOf(t, prefix, name) == "edited", name)
	}
}

func TestInstallRejectsAPrefixThatIsInvalidInASystemdUnit(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	output, err := makeInstall("PREFIX=/opt/100%", "DESTDIR="+root).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "cannot use the paths /opt/100%")
	assert.NoDirExists(t, root+"/opt")
}

// checkVersion checks that the deployment files of a checkout or an archive name one version.
func checkVersion(t *testing.T, root, version string) {
	chart := textOf(t, root, "deploy/helm/devicehealth/Chart.yaml")
	assert.Contains(t, chart, "\nversion: "+version+"\n")
	assert.Contains(t, chart, "\nappVersion: \""+version+"\"\n")
	for _, file := range []string{"deploy/kubernetes/inference-sidecar.yaml", "deploy/docker/Dockerfile", "docs/install.md", "docs/kubernetes.md"} {
		images := regexp.MustCompile(`devicehealth:\d[\w.-]*`).FindAllString(textOf(t, root, file), -1)
		assert.Equal(t, []string{"devicehealth:" + version}, slices.Compact(images), file)
	}
}

func TestDeploymentFilesHaveTheProjectsVersion(t *testing.T) {
	t.Parallel()
	checkVersion(t, repository, strings.TrimSpace(succeed(t, exec.Command(repository+"/scripts/version.sh"), "VERSION=")))
}
