// Package watchdog detects when long-running work crashes, stops sending
// heartbeats or stops making progress, and restarts it a limited number of times.
//
// The watchdog gets information about a [Target] from a status callback that it
// polls, from calls to [Target.Activity] and [Target.Heartbeat], or from both.
// It detects three kinds of fault:
//
//   - A crash: the target is no longer running.
//   - A heartbeat failure: the target stopped responding.
//   - A stall: the target responds, but makes no progress while work is pending.
//
// An instance is one run of the watched work, such as one process.
//
// An episode is the time from a fault to its recovery. It begins with one fault
// event. It ends with one recovery event when the target runs and makes progress
// again, with or without a restart. The delay between restarts grows with each
// attempt. When all attempts are used, the watchdog sends one permanent-failure
// event and does not restart the target until [Target.Reset] is called. A circuit
// breaker blocks restarts of a target that has faults too often.
//
// To avoid false alarms, the watchdog polls again before it reports a fault or
// restarts a target. Timeouts do not run while the target's status cannot be read,
// while the target is stopped, or while the watchdog itself was not running.
// Every callback runs on its own goroutine, so a callback that blocks or panics
// affects only its own target.
package watchdog

//go:generate enumer -text -transform=snake -type=FaultKind,EventKind,State,BreakerState -trimprefix=Breaker,Fault,State,Event -output=generated_enums.go
