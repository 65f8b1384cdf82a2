package main

// This import lets a collector that was built without cgo run this program as its OpenCL probe.
import _ "github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
