package metal

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"howett.net/plist"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

var errUnparsable = errors.New("printed no list of devices")

// node is a dictionary of the I/O Registry. Its keys are undocumented, and their types differ by driver.
type node map[string]any

// parseNodes reads the output of ioreg -a -r, which is empty when nothing matches.
func parseNodes(output []byte) (nodes []node, err error) {
	output = bytes.TrimSpace(output)
	if len(output) == 0 {
		return nil, nil
	}
	// The plist library would also accept arbitrary words, as a property list in the old text format.
	if !bytes.HasPrefix(output, []byte("<?xml")) && !bytes.HasPrefix(output, []byte("<plist")) {
		return nil, fmt.Errorf("%w, but %s", errUnparsable, excerpt(output))
	}
	if _, err := plist.Unmarshal(bytes.Map(replaceInvalidXML, output), &nodes); err != nil {
		return nil, fmt.Errorf("%w: %s", errUnparsable, excerpt([]byte(err.Error())))
	}
	return nodes, nil
}

// replaceInvalidXML replaces characters that XML forbids. One in any device's text would make the whole output unparsable.
func replaceInvalidXML(r rune) rune {
	if (r < ' ' && r != '\t' && r != '\n' && r != '\r') || r == 0xFFFE || r == 0xFFFF {
		return '?'
	}
	return r
}

// text reads a string. PCI devices store their strings as NUL-terminated data.
func (n node) text(key string) string {
	text, _ := n[key].(string)
	if data, ok := n[key].([]byte); ok {
		text, _, _ = strings.Cut(string(data), "\x00")
	}
	return printable.Text(strings.TrimSpace(text))
}

func (n node) number(key string) (float64, bool) {
	switch value := n[key].(type) {
	case uint64:
		return float64(value), true
	case int64:
		return float64(value), true
	case float64:
		return value, true
	default:
		return 0, false
	}
}

// entryID identifies a node until it is detached or the Mac restarts.
func (n node) entryID() uint64 {
	id, _ := n["IORegistryEntryID"].(uint64)
	return id
}

func (n node) dictionary(key string) node {
	dictionary, _ := n[key].(map[string]any)
	return dictionary
}

func (n node) children() (children []node) {
	list, _ := n["IORegistryEntryChildren"].([]any)
	for _, child := range list {
		if dictionary, ok := child.(map[string]any); ok {
			children = append(children, dictionary)
		}
	}
	return children
}
