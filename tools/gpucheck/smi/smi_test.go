package smi

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	listing = `GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-5d5ba0d6-d33d-2b2c-524d-9e3d8d2b8a77)
  MIG 3g.20gb     Device  0: (UUID: MIG-c6d4f1ef-42e4-5de3-91c7-45d71c87eb3f)
  MIG 1g.5gb      Device  1: (UUID: MIG-cba663e8-9bed-5b25-b243-5985ef7c9beb)
`
	migXML = `<nvidia_smi_log><gpu id="00010000:1A:00.0">
<uuid>GPU-5d5ba0d6-d33d-2b2c-524d-9e3d8d2b8a77</uuid><serial>1654123004567</serial><minor_number>0</minor_number>
<gpu_recovery_action>Drain and Reset</gpu_recovery_action>
<ecc_errors><volatile><sram_uncorrectable_parity>1</sram_uncorrectable_parity><dram_uncorrectable>2</dram_uncorrectable></volatile>
<aggregate><dram_uncorrectable>9</dram_uncorrectable></aggregate></ecc_errors>
<fb_memory_usage><total>Insufficient Permissions</total></fb_memory_usage><fan_speed>N/A</fan_speed>
<mig_devices>
<mig_device><index>0</index><gpu_instance_id>2</gpu_instance_id><compute_instance_id>0</compute_instance_id></mig_device>
<mig_device><index>1</index><gpu_instance_id>7</gpu_instance_id><compute_instance_id>0</compute_instance_id></mig_device>
</mig_devices>
<processes><process_info><gpu_instance_id>7</gpu_instance_id><compute_instance_id>0</compute_instance_id><pid>41</pid>
<process_name>/home/someone/R&D <1></process_name><used_memory>3 MiB</used_memory></process_info></processes>
</gpu></nvidia_smi_log>`
)

func TestProcessMemoryIsAssignedToItsMIGInstance(t *testing.T) {
	log, err := Parse([]byte(migXML))
	require.NoError(t, err)
	readings := map[string]map[string]float64{}
	for _, d := range log.Devices(ParseListing([]byte(listing))) {
		readings[d.Label+" "+d.ID[:8]] = d.Readings
	}
	assert.Equal(t, map[string]map[string]float64{
		"GPU 0 GPU-5d5b":       {"device_health.gpu.recovery_action": 4, "hw.errors{uncorrected,gpu}": 3},
		"GPU 0 MIG 0 MIG-c6d4": {},
		"GPU 0 MIG 1 MIG-cba6": {ProcessMemory + "{41}": 3 << 20},
	}, readings)
	assert.Equal(t, "10000:1a:00.0", log.GPUs[0].PCIAddress())
	assert.Equal(t, []string{"ecc_errors/aggregate/dram_uncorrectable"}, log.GPUs[0].Unmapped())
}

func TestRedactionIsTheSameInEveryFile(t *testing.T) {
	var r Redactor
	list := r.Redact([]byte(listing))
	query := r.Redact([]byte(migXML))
	for _, secret := range []string{"5d5ba0d6", "c6d4f1ef", "1654123004567", "someone"} {
		assert.NotContains(t, string(list)+string(query), secret)
	}
	log, err := Parse(query)
	require.NoError(t, err)
	assert.Equal(t, "MIG-00000003-0000-0000-0000-000000000003", log.Devices(ParseListing(list))[2].ID)
}

func TestInvalidOutputIsAnError(t *testing.T) {
	for output, problem := range map[string]string{
		"": "lists no GPU", "No devices were found\n    Key : value": "lists no GPU", migXML[:300]: "not valid",
	} {
		_, err := Parse([]byte(output))
		assert.ErrorContains(t, err, problem)
	}
}
