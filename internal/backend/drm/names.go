package drm

import (
	"bufio"
	"cmp"
	"iter"
	"os"
	"strings"
	"sync"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// Where distributions keep libdrm's list of AMD's models, and the PCI ID database.
var (
	amdgpuIDs = []string{"opt/amdgpu/share/libdrm/amdgpu.ids", "usr/share/libdrm/amdgpu.ids"}
	pciIDs    = []string{"usr/share/hwdata/pci.ids", "usr/share/misc/pci.ids", "usr/share/pci.ids"}
)

// names looks models up in the host's lists, each once.
type names struct {
	root  host.Root
	mu    sync.Mutex
	found map[model]string
}

// model is a chip's ids in lower-case hexadecimal.
type model struct{ vendor, chip, revision string }

// model names the card in a directory, whose ids are as in "1002:744C".
func (n *names) model(dir, vendor, ids string) string {
	ids = strings.ToLower(ids)
	name := host.ReadText(dir, "device/product_name")
	if name == "" {
		m := model{revision: strings.TrimPrefix(host.ReadText(dir, "device/revision"), "0x")}
		m.vendor, m.chip, _ = strings.Cut(ids, ":")
		name = cmp.Or(n.lookUp(m), "GPU "+ids)
	}
	if !strings.Contains(name, vendor) {
		name = vendor + " " + name
	}
	// A board's own name comes from an EEPROM, which may be blank or damaged.
	return strings.ToValidUTF8(name, "?")
}

func (n *names) lookUp(m model) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	name, ok := n.found[m]
	if !ok {
		if name = n.byRevision(m); name == "" {
			name = n.byChip(m)
		}
		n.found[m] = name
	}
	return name
}

// byRevision finds a line such as "744C,	C8,	AMD Radeon RX 7900 XTX", which tells the models of one chip apart.
func (n *names) byRevision(m model) string {
	if m.vendor != "1002" {
		return ""
	}
	for line := range n.lines(amdgpuIDs) {
		if name, ok := strings.CutPrefix(line, strings.ToUpper(m.chip+",\t"+m.revision+",\t")); ok {
			return strings.TrimSpace(name)
		}
	}
	return ""
}

// byChip finds a line such as "	56a5  DG2 [Arc A380]" under its vendor's, and prefers the name in brackets.
func (n *names) byChip(m model) string {
	ofVendor := false
	for line := range n.lines(pciIDs) {
		if line != "" && line[0] != '\t' && line[0] != '#' {
			ofVendor = strings.HasPrefix(line, m.vendor+" ")
		} else if name, ok := strings.CutPrefix(line, "\t"+m.chip+"  "); ok && ofVendor {
			_, sold, _ := strings.Cut(name, "[")
			sold, _, _ = strings.Cut(sold, "]")
			return cmp.Or(sold, name)
		}
	}
	return ""
}

// lines gives those of each file that exists.
func (n *names) lines(paths []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, path := range paths {
			file, err := os.Open(n.root.Path(path))
			if err != nil {
				continue
			}
			defer file.Close()
			for lines := bufio.NewScanner(file); lines.Scan(); {
				if !yield(lines.Text()) {
					return
				}
			}
		}
	}
}
