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

// The paths at which distributions install libdrm's list of AMD models and the PCI ID database.
var (
	amdgpuIDs = []string{"opt/amdgpu/share/libdrm/amdgpu.ids", "usr/share/libdrm/amdgpu.ids"}
	pciIDs    = []string{"usr/share/hwdata/pci.ids", "usr/share/misc/pci.ids", "usr/share/pci.ids"}
)

// modelNames looks up the names of models in the host's ID files, and caches them.
type modelNames struct {
	root  host.Root
	mu    sync.Mutex
	cache map[model]string
}

// model is a chip's ids in lower-case hexadecimal.
type model struct{ vendor, chip, revision string }

// cardName returns the name of the card in dir. ids has the form "1002:744C".
func (n *modelNames) cardName(dir, vendor, ids string) string {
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

func (n *modelNames) lookUp(m model) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	name, ok := n.cache[m]
	if !ok {
		name = n.byRevision(m)
		if name == "" {
			name = n.byChip(m)
		}
		n.cache[m] = name
	}
	return name
}

// byRevision finds a line such as "744C,	C8,	AMD Radeon RX 7900 XTX", which distinguishes models that use the same chip.
func (n *modelNames) byRevision(m model) string {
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

// byChip finds a line such as "	56a5  DG2 [Arc A380]" below the vendor's line, and prefers the name in brackets.
func (n *modelNames) byChip(m model) string {
	inVendorSection := false
	for line := range n.lines(pciIDs) {
		if line != "" && line[0] != '\t' && line[0] != '#' {
			inVendorSection = strings.HasPrefix(line, m.vendor+" ")
		} else if name, ok := strings.CutPrefix(line, "\t"+m.chip+"  "); ok && inVendorSection {
			_, productName, _ := strings.Cut(name, "[")
			productName, _, _ = strings.Cut(productName, "]")
			return cmp.Or(productName, name)
		}
	}
	return ""
}

// lines returns the lines of each file that exists.
func (n *modelNames) lines(paths []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, path := range paths {
			file, err := os.Open(n.root.Path(path))
			if err != nil {
				continue
			}
			defer file.Close()
			lines := bufio.NewScanner(file)
			for lines.Scan() {
				if !yield(lines.Text()) {
					return
				}
			}
		}
	}
}
