// Package smi parses the output of nvidia-smi, and maps its values to the receiver's series.
package smi

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Log is the output of nvidia-smi -q.
type Log struct {
	Driver string
	GPUs   []GPU
}

// GPU is one GPU in the output. Instances and Processes are parsed only from XML.
type GPU struct {
	Values
	// BusID is the PCI address, as nvidia-smi writes it.
	BusID                string
	Instances, Processes []Values
}

// UUID returns the GPU's id.
func (g *GPU) UUID() string { return g.Text("uuid|GPU UUID") }

// Name returns the GPU's model.
func (g *GPU) Name() string { return g.Text("product_name|Product Name") }

// PCIAddress returns the address in the kernel's format, with a four-digit domain if the domain fits.
func (g *GPU) PCIAddress() string { return strings.ToLower(longDomain.ReplaceAllString(g.BusID, "$1")) }

var longDomain = regexp.MustCompile(`^0*([[:xdigit:]]{4,}:)`)

// Parse reads the output of nvidia-smi -q, with or without -x.
func Parse(output []byte) (*Log, error) {
	parse := parseText
	if bytes.Contains(output, []byte("<nvidia_smi_log>")) {
		parse = parseXML
	}
	log, err := parse(output)
	if err == nil && len(log.GPUs) == 0 {
		return nil, errors.New("the output of nvidia-smi lists no GPU")
	}
	return log, err
}

func parseXML(output []byte) (*Log, error) {
	var document struct {
		Driver string `xml:"driver_version"`
		GPUs   []struct {
			BusID     string    `xml:"id,attr"`
			Instances []element `xml:"mig_devices>mig_device"`
			Processes []element `xml:"processes>process_info"`
			Others    []element `xml:",any"`
		} `xml:"gpu"`
	}
	// Remove process names first, because a name can contain text that is not valid XML.
	if err := xml.Unmarshal(processName.ReplaceAll(output, nil), &document); err != nil {
		return nil, fmt.Errorf("the output of nvidia-smi is not valid: %w", err)
	}
	log := &Log{Driver: document.Driver}
	for _, gpu := range document.GPUs {
		log.GPUs = append(log.GPUs, GPU{
			Values: flatten(gpu.Others, "", Values{}), BusID: gpu.BusID,
			Instances: flattenEach(gpu.Instances), Processes: flattenEach(gpu.Processes),
		})
	}
	return log, nil
}

type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

func flatten(elements []element, prefix string, to Values) Values {
	for _, e := range elements {
		to[prefix+e.XMLName.Local] = strings.TrimSpace(e.Text)
		flatten(e.Children, prefix+e.XMLName.Local+"/", to)
	}
	return to
}

func flattenEach(elements []element) (all []Values) {
	for _, e := range elements {
		all = append(all, flatten(e.Children, "", Values{}))
	}
	return all
}

var textLine = regexp.MustCompile(`^( *)(.*?)(?: +: (.*))?$`)

func parseText(output []byte) (*Log, error) {
	log := &Log{}
	var path []string
	for line := range strings.SplitSeq(string(output), "\n") {
		fields := textLine.FindStringSubmatch(line)
		depth := len(fields[1]) / 4
		key := strings.TrimSpace(fields[2])
		value := fields[3]
		switch {
		case key == "Driver Version":
			log.Driver = value
		case depth == 0 && strings.HasPrefix(key, "GPU "):
			log.GPUs = append(log.GPUs, GPU{Values: Values{}, BusID: key[len("GPU "):]})
		case depth > 0 && len(log.GPUs) > 0:
			path = append(path[:min(depth-1, len(path))], key)
			log.GPUs[len(log.GPUs)-1].Values[strings.Join(path, "/")] = value
		}
	}
	return log, nil
}
