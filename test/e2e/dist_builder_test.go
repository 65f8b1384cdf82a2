//go:build linux

package e2e

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const (
	modulePath = "github.com/devicehealthreceiver/devicehealthreceiver"
	release    = "v0.1.0"
)

// publish commits the working tree to a new repository, and returns an environment in which Go fetches the module from that
// repository. The environment has its own module cache, which is filled from the user's cache.
func publish(t *testing.T) []string {
	t.Helper()
	origin := t.TempDir()
	env := []string{
		"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + origin + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
	}
	for _, args := range []string{"init", "add --all", "-c user.name=test -c user.email=test@example.com commit -m release", "tag " + release} {
		succeed(t, installed(t, "git", append([]string{"-C", repository, "--git-dir", origin, "--work-tree", "."}, strings.Fields(args)...)...), env...)
	}
	goEnv := func(name string) string { return strings.TrimSpace(succeed(t, exec.Command("go", "env", name))) }
	return append(env, "GOPRIVATE="+modulePath, "GOSUMDB=off", "GOMODCACHE="+t.TempDir(), "GOFLAGS="+goEnv("GOFLAGS")+" -modcacherw",
		"GOPROXY=file://"+goEnv("GOMODCACHE")+"/cache/download,"+goEnv("GOPROXY"))
}

func TestDistModuleBuildsIntoACustomCollector(t *testing.T) {
	skipWithoutDistFlag(t)
	env := publish(t)
	builder, err := filepath.Abs(repository + "/_build/tools/builder")
	require.NoError(t, err)
	page := textOf(t, repository, "docs/own-collector.md")
	manifest := regexp.MustCompile("(?s)```yml\n(.*?)```").FindStringSubmatch(page)[1]
	config := yamlBlock.FindStringSubmatch(page)[1]

	tools := t.TempDir()
	succeed(t, exec.Command("go", "install", modulePath+"/cmd/devicehealth@"+release), append(env, "GOBIN="+tools)...)
	cli := tools + "/devicehealth"

	for cgo, manifest := range map[string]string{"1": manifest, "0": strings.Replace(manifest, "cgo_enabled: true", "", 1)} {
		t.Run("CGO_ENABLED="+cgo, func(t *testing.T) {
			build := exec.Command(builder, "--config", "builder.yaml")
			build.Dir = telemetrytest.Tree(t, t.TempDir(), map[string]string{"builder.yaml": manifest, "config.yaml": config})
			succeed(t, build, env...)

			const collector = "my-collector/my-collector"
			info, err := buildinfo.ReadFile(filepath.Join(build.Dir, collector))
			require.NoError(t, err)
			assert.Contains(t, info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: cgo})
			assert.True(t, slices.ContainsFunc(info.Deps, func(m *debug.Module) bool {
				return m.Path == modulePath && m.Version == release && m.Replace == nil
			}), info.String())

			if cgo == "0" {
				require.NoError(t, os.Link(cli, build.Dir+"/my-collector/devicehealth"))
			}
			checkLostGPUIsReported(t, build.Dir, cli, collector, "--config", "config.yaml", "--config", "yaml:service: {telemetry: {metrics: {level: none}}}")
		})
	}
}
