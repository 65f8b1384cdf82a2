package history

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/storagetest"
)

func TestTimesAndLimitsSelectEvents(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		f := open(t, storagetest.New())
		defer f.close()
		// Each second has 100 events, which is more than a block.
		start := time.Now()
		for second := range 30 {
			for i := range 100 {
				f.Push(crash("", strconv.Itoa(100*second+i), strings.Repeat("x", 500)))
			}
			time.Sleep(time.Second)
		}
		for name, c := range map[string]struct {
			query       client.EventQuery
			first, last int
			earlier     bool
		}{
			"default":         {client.EventQuery{}, 2000, 2999, true},
			"limit":           {client.EventQuery{Limit: 150}, 2850, 2999, true},
			"exact limit":     {client.EventQuery{Limit: 3000}, 0, 2999, false},
			"since":           {client.EventQuery{Since: start.Add(5 * time.Second)}, 500, 2999, false},
			"until and limit": {client.EventQuery{Until: start.Add(7 * time.Second), Limit: 250}, 550, 799, true},
			"since and limit": {client.EventQuery{Since: start.Add(29 * time.Second), Limit: 250}, 2900, 2999, false},
		} {
			page := f.find(Query{EventQuery: c.query})
			assert.Equal(t, c.earlier, page.Earlier, name)
			assert.Less(t, len(page.Events), 2000, name)
			messages := messagesOf(page)
			for page.More {
				c.query.After = page.Next
				page = f.find(Query{EventQuery: c.query})
				messages = append(messages, messagesOf(page)...)
			}
			require.Len(t, messages, c.last-c.first+1, name)
			for i, message := range messages {
				require.Equal(t, strconv.Itoa(c.first+i), strings.Fields(message)[1], name)
			}
		}
	})
}

func TestADeviceIsFollowedToAnotherSlotAndAfterItIsGone(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		to := storagetest.New()
		instance := device.Snapshot{Identity: device.Identity{ID: "MIG-a", Parent: "GPU-aa", Index: -1}}
		f := open(t, to, gpu("GPU-aa", 0), gpu("GPU-bb", 1), gpu("GPU-cc", 2), instance)
		job := &event.Event{Job: &event.JobChange{Job: client.Job{ID: "42", GPUs: []string{"GPU-aa", "GPU-bb"}}}}
		f.push(xid("GPU-aa", "1"), xid("MIG-a", "2"), xid("GPU-bb", "3"), xid("GPU-cc", "4"), job, crash("", "device/GPU-aa", ""), crash("", "other", ""))
		f.close()

		f = open(t, to, gpu("GPU-aa", 1))
		defer f.close()
		f.push(xid("0000:11:00.0", "5"))
		for selectors, want := range map[string]int{
			"GPU-aa": 5, "gpu-a": 5, "1": 5, "11:00.0": 5, "GPU-bb": 2, "GPU-cc": 1, "2": 1, "0000:12:00.0": 1, "GPU-bb 2": 3, "all": 7, "H100": 7,
		} {
			assert.Len(t, f.messages(client.EventQuery{Devices: strings.Fields(selectors)}), want, selectors)
		}
		for _, selector := range []string{"0", "GPU-dd", "GPU-", "A100"} {
			_, err := f.Find(t.Context(), Query{EventQuery: client.EventQuery{Devices: []string{selector}}})
			assert.ErrorIs(t, err, ErrNoDevice, selector)
		}
	})
}

func TestAUserSeesOnlyDevicesAndTheirOwnEvents(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		f := open(t, nil)
		defer f.close()
		jobOf := func(uid *uint32, id string) *event.Event {
			return &event.Event{Job: &event.JobChange{Job: client.Job{ID: id, UID: uid}}}
		}
		f.push(failure(gpu("GPU-a", 0), "test"), xid("GPU-a", "31"), crash("1001", "job", "mine"), jobOf(new(uint32(1001)), "mine"),
			crash("1002", "job", "secret"), crash("", "1001", "secret"), jobOf(new(uint32(1002)), "secret"), jobOf(nil, "secret"))
		assert.Len(t, f.find(Query{}).Events, 8)
		found := f.find(Query{User: "1001"}).Events
		require.Len(t, found, 4)
		for _, e := range found {
			assert.NotContains(t, string(encode(e)), "secret")
		}
		assert.Equal(t, "NVRM: Xid (PCI:0000:10:00): 31, <text>", found[1].KernelLine())
	})
}

func TestWaitEndsWithTheNextEvent(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		f := open(t, storagetest.New())
		defer f.close()
		f.push(crash("", "a", ""))
		next, began := f.find(Query{}).Next, time.Now()
		time.AfterFunc(time.Minute, func() { f.Push(crash("", "b", "")) })
		f.Wait(t.Context(), next)
		assert.Equal(t, time.Minute, time.Since(began))
		assert.Equal(t, []string{"Target b crashed."}, f.messages(client.EventQuery{After: next}))
	})
}
