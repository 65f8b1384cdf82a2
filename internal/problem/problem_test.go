package problem

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

func TestAProblemIsLoggedOnceAndListedWhileItLasts(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	list := NewList(zap.New(core))

	list.Set(client.ProblemLimit, "open files", "raise the limit")
	list.Set(client.ProblemStorage, "state", "the disk is full")
	list.Set(client.ProblemStorage, "state", "the disk is read-only")
	assert.Equal(t, []client.Problem{
		{Kind: client.ProblemStorage, Subject: "state", Detail: "the disk is read-only"},
		{Kind: client.ProblemLimit, Subject: "open files", Detail: "raise the limit"},
	}, list.Current())
	assert.Equal(t, 2, logs.FilterLevelExact(zap.WarnLevel).Len())

	list.Clear(client.ProblemStorage, "state")
	list.Clear(client.ProblemStorage, "state")
	assert.Len(t, list.Current(), 1)
	assert.Equal(t, 1, logs.FilterLevelExact(zap.InfoLevel).Len())
}
