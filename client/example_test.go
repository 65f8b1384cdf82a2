package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// A scheduler sends no work to a GPU that is faulty or busy, and scales the batch size of the other GPUs by their
// scores.
func Example() {
	// A real program calls client.New(client.SystemSocket).
	collector, stop := exampleCollector()
	defer stop()

	snapshots, err := collector.Devices(context.Background())
	if err != nil {
		log.Print(err)
		return
	}
	const fullBatch = 64
	for _, s := range snapshots {
		switch {
		case s.Kind != device.KindGPU:
		case s.Fault.State != device.StateOK || s.Score <= 0.8:
			fmt.Printf("%s: held back (%s)\n", s.ID, s.Message)
		default:
			fmt.Printf("%s: batch of %d", s.ID, int(fullBatch*s.Score))
			if celsius, ok := s.Readings.Value(device.Temperature); ok {
				fmt.Printf(", at %v C", celsius)
			}
			fmt.Println()
		}
	}
	// Output:
	// GPU-a: batch of 60, at 59 C
	// GPU-b: batch of 64
	// GPU-c: held back (Hardware power brake for 40s)
}

// exampleCollector serves three simulated GPUs.
func exampleCollector() (*client.Client, func()) {
	healthy := device.Fault{State: device.StateOK}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(client.Devices{Devices: []device.Snapshot{
			{Identity: device.Identity{ID: "GPU-a"}, Score: 0.94, Fault: healthy, Readings: device.Readings{{Sensor: device.Temperature, Value: 59}}},
			{Identity: device.Identity{ID: "GPU-b"}, Score: 1, Fault: healthy},
			{Identity: device.Identity{ID: "GPU-c"}, Score: 0.6, Fault: device.Fault{State: device.StateDegraded}, Message: "Hardware power brake for 40s"},
		}})
	}))
	return client.NewHTTP(server.URL, server.Client()), server.Close
}
