package history

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/storagetest"
	"github.com/devicehealthreceiver/devicehealthreceiver/scraper"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// fixture is a started history. Use it in a synctest bubble.
type fixture struct {
	*History
	t        *testing.T
	problems *problem.List
	logged   *observer.ObservedLogs
}

// open starts a history as a new process would. The storage may be nil.
func open(t *testing.T, to *storagetest.Memory, present ...device.Snapshot) *fixture {
	return openAs(t, component.MustNewIDWithName("test", rand.Text()), to, present...)
}

func openAs(t *testing.T, receiver component.ID, to *storagetest.Memory, present ...device.Snapshot) *fixture {
	core, logged := observer.New(zap.InfoLevel)
	f := &fixture{t: t, problems: problem.NewList(zap.NewNop()), logged: logged}
	settings := Settings{
		Receiver: receiver, Devices: func() []device.Snapshot { return present }, Log: zap.New(core),
		Convert: scraper.NewLogs("node", metadata.DefaultLogsBuilderConfig(), receivertest.NewNopSettings(metadata.Type)).Records,
	}
	if to != nil {
		settings.Storage = &state.Storage{Extension: to, Problems: f.problems}
	}
	f.History = New(settings)
	f.Start(t.Context())
	return f
}

func (f *fixture) close() { f.Close(f.t.Context(), time.Second) }

// push adds events, and waits until they are stored.
func (f *fixture) push(events ...*event.Event) {
	for _, e := range events {
		f.Push(e)
	}
	time.Sleep(time.Second)
}

// flood adds small events of one share quickly, without the queue and the conversion.
func (f *fixture) flood(from share, count int) {
	encoded := (&source{share: from}).encode()
	for range count / 1000 {
		f.add(slices.Repeat([]record{{at: time.Now().UnixMicro(), source: encoded, json: []byte(`{"message":"flood"}`)}}, 1000))
		time.Sleep(time.Second)
	}
}

func (f *fixture) find(query Query) (found client.Events) {
	f.t.Helper()
	page, err := f.Find(f.t.Context(), query)
	require.NoError(f.t, err)
	var encoded bytes.Buffer
	require.NoError(f.t, page.Write(&encoded))
	require.NoError(f.t, json.Unmarshal(encoded.Bytes(), &found))
	return found
}

func (f *fixture) messages(query client.EventQuery) []string {
	f.t.Helper()
	return messagesOf(f.find(Query{EventQuery: query}))
}

func messagesOf(found client.Events) (messages []string) {
	for _, e := range found.Events {
		messages = append(messages, e.Message)
	}
	return messages
}

// counts returns how many stored events each share has.
func (f *fixture) counts() map[share]int {
	f.stored.lock <- struct{}{}
	defer func() { <-f.stored.lock }()
	counts := map[share]int{}
	for _, b := range f.stored.blocks {
		for _, u := range b.sources {
			counts[decodeSource(u.source.Value()).share] += int(u.count)
		}
	}
	return counts
}

func gpu(id string, slot int) device.Snapshot {
	return device.Snapshot{Identity: device.Identity{ID: id, Name: "NVIDIA H100", Index: slot, PCIAddress: fmt.Sprintf("0000:1%d:00.0", slot)}}
}

func failure(of device.Snapshot, message string) *event.Event {
	return &event.Event{State: &device.StateChange{Device: of.Identity, Fault: device.Fault{State: device.StateFailed, Since: time.Now()}, Message: message}}
}

func xid(id, code string) *event.Event {
	return &event.Event{Error: &device.Error{
		DeviceID: id, Code: code, Meaning: "test", Time: time.Now(), PID: 700, Executable: "secret", Owner: device.Owner{SlurmJobID: "secret"},
		KernelLine: "NVRM: Xid (PCI:0000:10:00): " + code + ", pid=700, name=secret, <text>",
	}}
}

func crash(user, target, detail string) *event.Event {
	return &event.Event{Watchdog: &watchdog.Event{Scope: user, Target: target, Time: time.Now(), Fault: watchdog.Fault{Detail: detail}}}
}

// inBubble runs a test on simulated time.
func inBubble(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}
