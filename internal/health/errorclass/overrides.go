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

// Override changes one code, whether or not the error is fatal. What it leaves
// out stays, except that Action and Clears follow a new State.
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
	// verdicts leaves out unknown: a device that reports an error is in sight.
	verdicts     = device.StateStrings()[device.StateOK:]
	numberedCode = regexp.MustCompile(`^(` + sxidPrefix + `)?(0|[1-9]\d*)$`)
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
		oneOf("state", verdicts),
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
	sound := Overrides{}
	for _, code := range slices.Sorted(maps.Keys(o)) {
		if err := o[code].check(code, NewTable(sound)); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", code, err))
			continue
		}
		sound[code] = o[code]
	}
	return errors.Join(errs...)
}

func (o Override) check(code string, base *Table) error {
	if _, listed := base.entries[code]; !listed && !numberedCode.MatchString(code) {
		return errors.New("no error has this code: give an Xid such as 79, an SXid such as sxid_20034, " +
			"or a word from the table of error classes such as amd_ring_timeout")
	}
	if o.Class != "" {
		if err := checkChoice("class", o.Class, classNames()); err != nil {
			return err
		}
	}
	e := o.apply(base.find(code))
	for _, c := range []Class{e.plain, e.fatal} {
		switch ok, atOnce := c.State == device.StateOK, c.Clears == ClearingAtOnce; {
		case ok && !atOnce:
			return fmt.Errorf("clears is %v, but state ok leaves nothing to clear: give a worse state, or leave clears out", c.Clears)
		case atOnce && !ok:
			return fmt.Errorf("clears is %v, so state %v would never show: give quiet or reset, or state ok", c.Clears, c.State)
		}
	}
	return checkChoice("state", e.plain.State.String(), verdicts)
}

func checkChoice(key, value string, choices []string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s is %q: give one of %s", key, value, strings.Join(choices, ", "))
}

func (o Override) apply(e entry) entry {
	if o.Class != "" {
		e = entryIn(o.Class, e.plain.Meaning)
	}
	return entry{plain: o.amend(e.plain), fatal: o.amend(e.fatal)}
}

func (o Override) amend(c Class) Class {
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

// withState keeps a class coherent, so that a state alone is a whole override.
func withState(c Class, state device.State) Class {
	c.State = state
	switch state {
	case device.StateOK:
		c.Action, c.Clears = device.ActionNone, ClearingAtOnce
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
