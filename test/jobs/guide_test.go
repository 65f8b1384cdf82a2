//go:build jobs

package jobs

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/opencltest"
)

// addOpenCL gives the two GPUs an OpenCL driver that really runs kernels. GPU 1 has the fault.
func (c *cluster) addOpenCL(fault opencltest.Fault) *opencltest.Shim {
	gpu := opencltest.GPU("NVIDIA", "H100")
	shim := opencltest.NewShim(c.t, opencltest.Shimmed{Properties: gpu.At("0000:1a:00.0")}, opencltest.Shimmed{Properties: gpu.At("0000:1b:00.0"), Fault: fault})
	c.environment = append([]string{"LD_LIBRARY_PATH=" + c.dir, "POCL_CACHE_DIR=" + nodeDir + "/pocl"}, shim.Env...)
	c.writeHooks()
	return shim
}

// standInCommands replace what the simulated node lacks. The test starts the collector. A reset lowers the GPU's energy total.
const standInCommands = `sudo() { "$@"; }; systemctl() { :; }; nvidia-smi() { echo "1 Field/83 1" >>$SCENARIO; }; `

func TestTheGuide(t *testing.T) {
	page, err := os.ReadFile("../../docs/slurm.md")
	require.NoError(t, err)
	var blocks []string
	for _, match := range regexp.MustCompile("(?ms)^ *```\\w*\n(.*?)^ *```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, match[1])
	}
	require.Len(t, blocks, 8)
	shownReason, install, writeScripts, dryRun, lines, reconfigure, readReason, reset := blocks[0], blocks[1], blocks[2], blocks[3], blocks[4], blocks[5], blocks[6], blocks[7]

	c := newCluster(t, "")
	shim := c.addOpenCL("")
	run := func(block string) string {
		command := exec.Command("bash", "-ec", standInCommands+block)
		command.Dir = "../.."
		command.Env = append(os.Environ(), "SCENARIO="+c.dir+"/scenario")
		return succeed(t, command)
	}
	run(install)
	c.shell("mv /usr/local/bin/devicehealth " + c.dir)
	c.writeScript("/usr/local/bin/devicehealth", c.dir+`/devicehealth "$@"`)
	c.startCollector()
	c.awaitCheck(fit)
	run(writeScripts)
	assert.Regexp(t, "^fit: .*\nfit: .*\n$", run(dryRun))
	run("cat >>/etc/slurm/slurm.conf <<END\n" + strings.Replace(lines, "Interval=120", "Interval=2", 1) + "END")
	run(reconfigure)
	submit(t, alice, 1, "true").cancel()

	c.add("1 Xid 95")
	c.awaitReason("Xid 95")
	assert.Equal(t, shownReason, "$ "+readReason+run(readReason))
	assert.Empty(t, shim.Openings(), "no GPU has been tested yet")
	c.remove("1 Xid 95")
	run(reset)
	c.awaitReason("^$")
	assert.NotEmpty(t, shim.Openings())
	assert.Contains(t, c.shell("devicehealth status --json"), `"passed":true`)
	submit(t, alice, 2, "true")
}

func TestANodeStaysDrainedUnlessItsTestPasses(t *testing.T) {
	c := newCluster(t, "")
	c.startCollector()
	c.awaitCheck(fit)
	c.shell("scontrol update NodeName=gpu01 State=DRAIN Reason='devicehealth: GPU 1 Overheating'")

	c.addOpenCL(opencltest.RefuseAllocation)
	c.healthCheck("--test")
	assert.Regexp(t, "^devicehealth: GPU 1 Overheating; now fit, but not tested: .*GPU 1", c.reason())

	c.addOpenCL(opencltest.FlipResult)
	c.healthCheck("--test")
	assert.Regexp(t, "^devicehealth: GPU 1 .*fail", c.reason())

	shim := c.addOpenCL("")
	c.healthCheck("--test")
	assert.Regexp(t, "^devicehealth: GPU 1 .*fail", c.reason())
	assert.Empty(t, shim.Openings(), "a GPU that has failed is not tested until it passes by chance")
}
