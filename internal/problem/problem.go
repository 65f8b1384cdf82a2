// Package problem keeps the collector's own problems, such as a full disk or a missing permission.
// They are never the fault of a device or a target. Each is logged once, and listed by doctor while it lasts.
package problem

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

// List holds the current problems. It is safe for concurrent use. A nil list ignores every problem.
type List struct {
	logger *zap.Logger

	mu       sync.Mutex
	current  map[key]client.Problem
	included []*List
}

type key struct {
	kind    client.ProblemKind
	subject string
}

// NewList returns an empty list.
func NewList(logger *zap.Logger) *List {
	return &List{logger: logger, current: map[key]client.Problem{}}
}

// Set records a problem. It is logged unless its subject already has a problem of that kind.
// The detail says what is wrong and what to do about it.
func (l *List) Set(kind client.ProblemKind, subject, detail string) {
	if l == nil {
		return
	}
	l.mu.Lock()
	_, known := l.current[key{kind, subject}]
	l.current[key{kind, subject}] = client.Problem{Kind: kind, Subject: subject, Detail: detail}
	l.mu.Unlock()
	if !known {
		l.logger.Warn("The collector has a problem, and continues to monitor what it can",
			zap.Stringer("kind", kind), zap.String("subject", subject), zap.String("problem", detail))
	}
}

// Clear records that a problem has ended. It does nothing if there was none.
func (l *List) Clear(kind client.ProblemKind, subject string) {
	if l == nil {
		return
	}
	l.mu.Lock()
	_, known := l.current[key{kind, subject}]
	delete(l.current, key{kind, subject})
	l.mu.Unlock()
	if known {
		l.logger.Info("A problem of the collector has ended", zap.Stringer("kind", kind), zap.String("subject", subject))
	}
}

// Include makes [List.Current] also return the problems of another component, which logs them itself.
func (l *List) Include(other *List) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.included = append(l.included, other)
}

// Current returns the problems, sorted by kind and subject.
func (l *List) Current() []client.Problem {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	problems := slices.Collect(maps.Values(l.current))
	for _, other := range l.included {
		problems = append(problems, other.Current()...)
	}
	slices.SortFunc(problems, func(a, b client.Problem) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject))
	})
	return problems
}
