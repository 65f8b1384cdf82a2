package main

// This makes it the OpenCL probe of a collector that was built without cgo.
import _ "github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
