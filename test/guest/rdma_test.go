//go:build linux

package guest

import (
	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func testSoftRoCEPort(m *machine) {
	// The port rxe1 is never connected.
	m.run(`modprobe rdma_rxe
		ip link add used type veth peer name switch
		ip link add spare type veth peer name nothing
		ip address add 192.0.2.1/24 dev used
		for link in used switch spare; do ip link set $link up; done
		rdma link add rxe0 type rxe netdev used
		rdma link add rxe1 type rxe netdev spare`)
	m.startCollector("")
	m.await(device.KindPort, verdict, "ok")

	m.run("ip link set switch down")
	m.await(device.KindPort, verdict, "failed port_down")
	output, _ := m.try(cli + "check" + viaSocket)
	assert.Regexp(m.t, "^unfit: .*rxe0:1", output)
	m.startCollector("")
	m.await(device.KindPort, verdict, "failed port_down")
	m.run("ip link set switch up")
	m.await(device.KindPort, verdict, "ok")

	m.run("for i in 1 2 3; do ip link set switch down; sleep 1; ip link set switch up; sleep 1; done")
	m.await(device.KindPort, verdict, "degraded port_flapping")
	m.run(cli + "clear rxe0:1" + viaSocket)
	m.await(device.KindPort, verdict, "ok")
}
