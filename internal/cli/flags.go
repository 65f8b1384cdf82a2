package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// optionalFlag returns a parser for a flag whose absence differs from its zero value.
func optionalFlag[T any](to **T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(strings.TrimSpace(text))
		*to = &value
		return err
	}
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}

func parseTotal(text string) (uint64, error) {
	value, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errors.New("give a whole number, 0 or greater")
	}
	return value, nil
}

func parseInt(text string) (int, error) {
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, errors.New("give a whole number")
	}
	return int(value), nil
}

func parsePending(text string) (bool, error) {
	if items, err := strconv.ParseUint(text, 10, 64); err == nil {
		return items > 0, nil
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("give true, false or a number of items")
	}
	return value, nil
}

func parseDuration(text string) (client.Duration, error) {
	value, err := time.ParseDuration(text)
	if err != nil {
		return 0, errors.New("give a duration with its unit, such as 30s")
	}
	return client.Duration(value), validate.OptionalDuration("the value", value)
}

func faultKinds() string { return strings.Join(watchdog.FaultKindStrings(), ", ") }

func parseFaultKind(text string) (watchdog.FaultKind, error) {
	kind, err := watchdog.FaultKindString(text)
	if err != nil {
		return 0, errors.New("give one of " + faultKinds())
	}
	return kind, nil
}

// limitFlag returns a parser for a number from 0 to highest.
func limitFlag(to **float64, highest float64) func(string) error {
	return func(text string) error {
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return fmt.Errorf("give a number from 0 to %v", highest)
		}
		*to = &value
		return validate.Range("the value", value, 0, highest)
	}
}

// selectorsFlag returns a parser for a list of devices, separated by commas or spaces.
func selectorsFlag(to *[]inventory.Selector) func(string) error {
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	return func(list string) error {
		for name := range strings.FieldsFuncSeq(list, isSeparator) {
			*to = append(*to, inventory.Selector(name))
		}
		return nil
	}
}
