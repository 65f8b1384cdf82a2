package errorclass

import (
	"bytes"
	_ "embed"
	"fmt"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

//go:embed classes.yaml
var classesYAML []byte

// definition is one class of classes.yaml.
type definition struct {
	Name     string            `yaml:"name"`
	Kind     Kind              `yaml:"kind"`
	State    device.State      `yaml:"state"`
	Reason   device.Reason     `yaml:"reason"`
	Action   device.Action     `yaml:"action"`
	Clears   Clearing          `yaml:"clears"`
	Fatal    string            `yaml:"fatal"`
	Meanings map[string]string `yaml:"codes"`
}

var definitions = sync.OnceValue(func() []definition {
	decoder := yaml.NewDecoder(bytes.NewReader(classesYAML))
	decoder.KnownFields(true)
	var all []definition
	if err := decoder.Decode(&all); err != nil {
		panic(fmt.Errorf("the embedded classes.yaml is invalid: %w", err))
	}
	return all
})

func classNames() []string {
	var names []string
	for _, d := range definitions() {
		names = append(names, d.Name)
	}
	return names
}

// newEntry returns an entry of the named class, which must exist.
func newEntry(className, meaning string) entry {
	d := definitions()[slices.Index(classNames(), className)]
	class := Class{Name: d.Name, Meaning: meaning, Kind: d.Kind, State: d.State, Reason: d.Reason, Action: d.Action, Clears: d.Clears}
	if d.Fatal == "" {
		return entry{nonFatal: class, fatal: class}
	}
	return entry{nonFatal: class, fatal: newEntry(d.Fatal, meaning).nonFatal}
}
