package kernellog

import (
	"context"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// Existing returns the messages that are in the host's kernel log now.
func Existing(ctx context.Context, root host.Root) ([]Message, error) {
	reader, err := Open(root.Path(defaultPath), root.Boot(ctx).Time)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reader.onEnd = func(uint64) { cancel() }
	var messages []Message
	err = reader.Run(ctx, func(m Message) { messages = append(messages, m) })
	return messages, err
}
