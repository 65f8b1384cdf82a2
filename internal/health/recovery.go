package health

import (
	"errors"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// Recovery is what is done about a device that needs a reset.
type Recovery struct {
	// Hard resets one device, and Full reloads the driver. Each gets the device's id as its last argument.
	Hard command.Line `mapstructure:"hard"`
	Full command.Line `mapstructure:"full"`
	// Timeout is for a command, and again for the device to be read afterwards.
	Timeout time.Duration `mapstructure:"timeout"`
	// Delay comes before the first attempt, and doubles.
	Delay time.Duration `mapstructure:"delay"`
}

// Validate implements the Collector's configuration check.
func (c *Recovery) Validate() error {
	return errors.Join(command.CheckGate(), validate.Duration("timeout", c.Timeout), validate.Duration("delay", c.Delay))
}
