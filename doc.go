// Package devicehealthreceiver is an OpenTelemetry Collector receiver that turns
// device sensors into metrics with a health score and a fault verdict, and the
// faults of devices and watched work into log events.
package devicehealthreceiver
