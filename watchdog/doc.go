// Package watchdog notices when long-running work crashes, stops answering or
// stops advancing, and restarts it within limits.
//
// A [Target] is watched through whichever evidence its owner can give: a status
// callback that the watchdog polls, calls to [Target.Activity] and
// [Target.Heartbeat] from the work itself, or both.
//
//   - A crash: the target is no longer running.
//   - A heartbeat failure: it stopped answering.
//   - A stall: it answers, but makes no progress while work is pending.
//
// An episode begins with one fault event, and ends with one recovery event when
// the target runs and advances again, by itself or after a restart. Restarts
// back off, and when the attempts are spent one permanent-failure event fires
// and the target is left alone until [Target.Reset]. A circuit breaker holds
// restarts back from a target that keeps faulting.
//
// The watchdog never acts on doubt. It looks again before it reports or
// restarts, and time does not count against a target while its status cannot be
// read, while it is stopped, or while the watchdog itself was not running.
// Every callback runs on a goroutine of its own, so one that blocks or panics
// affects only its own target.
package watchdog

//go:generate enumer -text -transform=snake -type=FaultKind,EventKind,State,BreakerState -trimprefix=Breaker,Fault,State,Event -output=generated_enums.go
