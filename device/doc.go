// Package device defines the data types of the Device Health receiver: a device's
// identity, its sensor readings, and its health.
//
// A [Snapshot] describes health in two separate ways. The score and [Status] rate
// how suitable the device is for new work, and load lowers them. The verdict, in
// [Fault], is whether anything is wrong with the device, and load never changes it.
package device

//go:generate enumer -text -transform=snake -linecomment -type=Kind,Backend,Availability,Status,Factor,State,Reason,Action,Source,Deviation -trimprefix=Kind,Backend,Availability,Status,Factor,State,Reason,Action,Source,Deviation -output=generated_enums.go
//go:generate enumer -text -transform=snake -linecomment -type=Sensor -output=generated_sensor.go
