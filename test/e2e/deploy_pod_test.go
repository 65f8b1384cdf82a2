//go:build linux

package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// image holds the files and settings that the Dockerfile's last stage adds to its base image.
type image struct {
	root                 string
	entrypoint, cmd, env []string
}

// buildImage applies the Dockerfile's make install, COPY, ENV, ENTRYPOINT and CMD steps without Docker.
func buildImage(t *testing.T) image {
	t.Helper()
	dockerfile := textOf(t, repository, "deploy/docker/Dockerfile")
	require.Contains(t, dockerfile, "make install DESTDIR=/out\n")
	out := t.TempDir()
	built := image{root: t.TempDir()}
	succeed(t, makeInstall("DESTDIR="+out))
	for _, line := range regexp.MustCompile(`(?m)^(COPY --from=build /out|ENV |ENTRYPOINT |CMD )(.*)`).FindAllStringSubmatch(dockerfile, -1) {
		instruction, rest := line[1], line[2]
		switch instruction {
		case "ENV ":
			built.env = append(built.env, rest)
		case "ENTRYPOINT ":
			require.NoError(t, json.Unmarshal([]byte(rest), &built.entrypoint))
		case "CMD ":
			require.NoError(t, json.Unmarshal([]byte(rest), &built.cmd))
		default:
			from, to, _ := strings.Cut(rest, " ")
			if strings.HasSuffix(from, "/") {
				from += "."
			}
			require.NoError(t, os.MkdirAll(built.root+to, 0o755))
			succeed(t, exec.Command("cp", "-Rl", out+from, built.root+to))
		}
	}
	return built
}

type (
	kubernetesObject struct {
		Kind     string
		Metadata struct{ Name string }
		Data     map[string]string
		Spec     struct{ Template struct{ Spec podSpec } }
	}
	podSpec struct {
		AutomountServiceAccountToken bool
		ShareProcessNamespace        bool
		HostPID, HostNetwork         bool
		InitContainers, Containers   []container
		Volumes                      []struct {
			Name      string
			ConfigMap struct{ Name string }
			HostPath  struct{ Path string }
		}
	}
	container struct {
		Command, Args []string
		Env           []struct {
			Name, Value string
			ValueFrom   struct{ FieldRef struct{ FieldPath string } }
		}
		Ports           []struct{ ContainerPort int }
		VolumeMounts    []struct{ Name, MountPath string }
		LivenessProbe   struct{ Exec struct{ Command []string } }
		SecurityContext struct {
			Privileged   bool
			Capabilities struct{ Add, Drop []string }
		}
	}
)

// podFields holds the values for environment variables that use fieldRef.
var podFields = map[string]string{"spec.nodeName": "node-7", "metadata.namespace": "serving", "metadata.name": "replica-1"}

// pod runs a pod spec without a kubelet. Volumes are directories, and containers are ordinary processes.
type pod struct {
	podSpec
	t     *testing.T
	image image
	dir   string
}

func newPod(t *testing.T, image image, manifests string) *pod {
	t.Helper()
	p := &pod{t: t, image: image, dir: newTestHost(t).dir}
	configMaps := map[string]map[string]string{}
	decoder := yaml.NewDecoder(strings.NewReader(manifests))
	for {
		var document map[string]any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		// Decode through JSON, as Kubernetes does, so that a number in a string field is an error.
		encoded, err := json.Marshal(document)
		require.NoError(t, err)
		var object kubernetesObject
		require.NoError(t, json.Unmarshal(encoded, &object))
		if object.Kind == "ConfigMap" {
			configMaps[object.Metadata.Name] = object.Data
		} else if spec := object.Spec.Template.Spec; spec.Containers != nil {
			p.podSpec = spec
		}
	}
	for _, volume := range p.Volumes {
		require.NoError(t, os.Mkdir(filepath.Join(p.dir, volume.Name), 0o755))
		telemetrytest.Tree(t, filepath.Join(p.dir, volume.Name), configMaps[volume.ConfigMap.Name])
	}
	return p
}

var absolutePath = regexp.MustCompile(`^([^=]*=)?(/.*)`)

// toHostPath translates a path inside the container to its location on this host. The word may be
// PATH or NAME=PATH. Any other word is returned unchanged.
func (p *pod) toHostPath(c container, word string) string {
	match := absolutePath.FindStringSubmatch(word)
	if match == nil {
		return word
	}
	for _, mount := range c.VolumeMounts {
		if rest, ok := strings.CutPrefix(match[2], mount.MountPath); ok {
			return match[1] + filepath.Join(p.dir, mount.Name) + rest
		}
	}
	return match[1] + p.image.root + match[2]
}

// command returns a command that runs the words in the container. With no words, it runs the container's own command.
func (p *pod) command(c container, words ...string) *exec.Cmd {
	if words == nil {
		words = slices.Concat(c.Command, c.Args)
		if c.Command == nil {
			words = slices.Concat(p.image.entrypoint, words)
		}
	}
	env := append([]string{"STATE_DIRECTORY=/var/lib/devicehealth", "RUNTIME_DIRECTORY=/run/devicehealth"}, p.image.env...)
	for _, variable := range c.Env {
		env = append(env, variable.Name+"="+variable.Value+podFields[variable.ValueFrom.FieldRef.FieldPath])
	}
	translated := slices.Concat(words, env)
	for i, word := range translated {
		translated[i] = p.toHostPath(c, strings.ReplaceAll(word, "$$", "$"))
	}
	command := exec.Command(translated[0], translated[1:len(words)]...)
	command.Env = append(os.Environ(), translated[len(words):]...)
	return command
}

// validateCommand returns a command that validates the container's collector configuration.
func (p *pod) validateCommand(c container) *exec.Cmd {
	return p.command(c, slices.Concat(p.image.entrypoint, []string{"validate"}, c.Args)...)
}

func TestImageDefaultConfigurationIsValid(t *testing.T) {
	t.Parallel()
	p := newPod(t, buildImage(t), "")
	require.NotEmpty(t, p.image.cmd)
	succeed(t, p.validateCommand(container{Args: p.image.cmd}))
}
