package errorclass

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// Overrides changes or adds codes. A key is a code, or "sxid_*" for every SXid.
type Overrides map[string]Override

// Override changes one code, for both fatal and non-fatal errors. Fields that are not set keep their values, except that Action
// and Clears are adjusted to match a new State.
type Override struct {
	// Class moves the code to a built-in class, before the other fields apply.
	Class   string         `mapstructure:"class,omitempty"`
	Meaning string         `mapstructure:"meaning,omitempty"`
	Kind    *Kind          `mapstructure:"kind,omitempty"`
	State   *device.State  `mapstructure:"state,omitempty"`
	Action  *device.Action `mapstructure:"action,omitempty"`
	Clears  *Clearing      `mapstructure:"clears,omitempty"`
}

var (
	// allowedStates excludes unknown, because a device that reports an error is readable.
	allowedStates = device.StateStrings()[device.StateOK:]
	numberedCode  = regexp.MustCompile(`^(` + sxidPrefix + `)?(0|[1-9]\d*)$`)
)

// Unmarshal implements [confmap.Unmarshaler], because the enums' own errors do not list the choices.
func (o *Override) Unmarshal(conf *confmap.Conf) error {
	oneOf := func(key string, choices []string) error {
		if conf.Get(key) == nil {
			return nil
		}
		return checkChoice(key, fmt.Sprint(conf.Get(key)), choices)
	}
	if err := errors.Join(
		oneOf("kind", KindStrings()),
		oneOf("state", allowedStates),
		oneOf("action", device.ActionStrings()),
		oneOf("clears", ClearingStrings()),
	); err != nil {
		return err
	}
	return conf.Unmarshal(o)
}

// Validate implements the Collector's configuration check.
func (o Overrides) Validate() error {
	var errs []error
	valid := Overrides{}
	for _, code := range slices.Sorted(maps.Keys(o)) {
		if err := o[code].check(code, NewTable(valid)); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", code, err))
			continue
		}
		valid[code] = o[code]
	}
	return errors.Join(errs...)
}

func (o Override) check(code string, base *Table) error {
	if _, listed := base.entries[code]; !listed && !numberedCode.MatchString(code) {
		return errors.New("unknown error code: use an Xid such as 79, an SXid such as sxid_20034, " +
			"or a name from the table of error classes such as amd_ring_timeout")
	}
	if o.Class != "" {
		if err := checkChoice("class", o.Class, classNames()); err != nil {
			return err
		}
	}
	e := o.apply(base.find(code))
	for _, c := range []Class{e.nonFatal, e.fatal} {
		ok := c.State == device.StateOK
		atOnce := c.Clears == ClearingAtOnce
		switch {
		case ok && !atOnce:
			return fmt.Errorf("clears is %v, but state ok leaves nothing to clear: set a state other than ok, or remove clears", c.Clears)
		case atOnce && !ok:
			return fmt.Errorf("clears is %v, so state %v would never be reported: set clears to quiet or reset, or set state to ok", c.Clears, c.State)
		}
	}
	return checkChoice("state", e.nonFatal.State.String(), allowedStates)
}

func checkChoice(key, value string, choices []string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s is %q: use one of %s", key, value, strings.Join(choices, ", "))
}

func (o Override) apply(e entry) entry {
	if o.Class != "" {
		e = newEntry(o.Class, e.nonFatal.Meaning)
	}
	return entry{nonFatal: o.applyToClass(e.nonFatal), fatal: o.applyToClass(e.fatal)}
}

func (o Override) applyToClass(c Class) Class {
	if o.State != nil && *o.State != c.State {
		c = withState(c, *o.State)
	}
	if o.Meaning != "" {
		c.Meaning = o.Meaning
	}
	if o.Kind != nil {
		c.Kind = *o.Kind
	}
	if o.Action != nil {
		c.Action = *o.Action
	}
	if o.Clears != nil {
		c.Clears = *o.Clears
	}
	return c
}

// withState sets the state and adjusts Action and Clears to match, so that an override can set the state alone.
func withState(c Class, state device.State) Class {
	c.State = state
	switch state {
	case device.StateOK:
		c.Action = device.ActionNone
		c.Clears = ClearingAtOnce
		return c
	case device.StateFailed:
		c.Clears = ClearingReset
	default:
		c.Clears = max(c.Clears, ClearingQuiet)
	}
	if c.Action == device.ActionNone {
		c.Action = device.ActionInspect
	}
	return c
}
