// Package device is the vocabulary of the Device Health receiver: what a device
// is, what can be read from it, and what can be said about its health.
//
// A [Snapshot] answers two separate questions. Its score and [Status] say how
// good a place the device is for new work, and fall with load. Its [Fault] says
// whether anything is wrong with the device, and load never changes it.
package device

//go:generate enumer -text -transform=snake -linecomment -type=Kind,Backend,Availability,Status,Factor,State,Reason,Action,Source,Deviation -trimprefix=Kind,Backend,Availability,Status,Factor,State,Reason,Action,Source,Deviation -output=generated_enums.go
//go:generate enumer -text -transform=snake -linecomment -type=Sensor -output=generated_sensor.go
