// Package delivery lets the receiver tell an exporter how to deliver a request.
package delivery

import "context"

type bestEffortKey struct{}

// BestEffort marks a request that must not be queued or retried, because it could displace more important requests.
func BestEffort(ctx context.Context) context.Context {
	return context.WithValue(ctx, bestEffortKey{}, true)
}

// IsBestEffort reports whether [BestEffort] has marked a request.
func IsBestEffort(ctx context.Context) bool { return ctx.Value(bestEffortKey{}) != nil }
