// Package devicehealthreceiver is an OpenTelemetry Collector receiver that turns
// device sensors into metrics with a health score and a fault verdict, and the
// faults of devices and watched work into log events.
package devicehealthreceiver

// Helm reads only the files in a chart's directory.
//go:generate cp deploy/prometheus/dcgm-names.yml deploy/helm/devicehealth/generated_dcgm_names.yml
