package metal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// vramKey is on a card's PCI node or, with some drivers, on its accelerator.
const vramKey = "VRAM,totalMB"

// registry finds the GPUs in the I/O Registry.
type registry struct {
	ioreg *program
	// cards is by the accelerator's entry. The PCI tree is large, so it is read only when a GPU appears.
	cards map[uint64]card
}

// card is what the PCI device above an accelerator says, and zero where there is none.
type card struct {
	address, model string
	megabytes      float64
}

func (r *registry) gpus(ctx context.Context, progress backend.Progress) ([]gpu, error) {
	nodes, err := r.list(ctx, "-d", "1", "-c", "IOAccelerator")
	if err != nil {
		return nil, err
	}
	gpus := make([]gpu, len(nodes))
	for i, n := range nodes {
		gpus[i] = newGPU(n)
	}
	if slices.ContainsFunc(gpus, r.isNewCard) {
		progress.Answered()
		if err := r.findCards(ctx, gpus); err != nil {
			return nil, err
		}
	}
	for i := range gpus {
		gpus[i].card = r.cards[gpus[i].node.entryID()]
	}
	return gpus, nil
}

func (r *registry) list(ctx context.Context, arguments ...string) ([]node, error) {
	output, err := r.ioreg.run(ctx, append([]string{"-a", "-r"}, arguments...)...)
	if err != nil {
		return nil, err
	}
	nodes, err := parseNodes(output)
	if err != nil {
		return nil, fmt.Errorf("%s %w", r.ioreg.path, err)
	}
	return nodes, nil
}

func (r *registry) isNewCard(g gpu) bool {
	_, seen := r.cards[g.node.entryID()]
	return !seen && g.family.vendor != apple && g.node.entryID() != 0
}

// findCards fails where another try may do better, so that a passing trouble does not
// change a GPU's id. A tree that cannot be parsed will stay so, and costs only the addresses.
func (r *registry) findCards(ctx context.Context, gpus []gpu) error {
	tree, err := r.list(ctx, "-c", "IOPCIDevice")
	if err != nil && !errors.Is(err, errGarbage) {
		return err
	}
	cards := make(map[uint64]card, len(gpus))
	for _, g := range gpus {
		cards[g.node.entryID()] = r.cards[g.node.entryID()]
	}
	placeCards(tree, card{}, cards)
	r.cards = cards
	return nil
}

// placeCards gives each entry of cards the nearest PCI device above it.
func placeCards(nodes []node, above card, cards map[uint64]card) {
	for _, n := range nodes {
		nearest := above
		var bus, slot, function uint8
		if _, err := fmt.Sscanf(n.text("pcidebug"), "%d:%d:%d", &bus, &slot, &function); err == nil {
			nearest = card{address: fmt.Sprintf("0000:%02x:%02x.%x", bus, slot, function), model: n.text("model")}
			nearest.megabytes, _ = n.number(vramKey)
		}
		if _, wanted := cards[n.entryID()]; wanted && n.entryID() != 0 {
			cards[n.entryID()] = nearest
		}
		placeCards(n.children(), nearest, cards)
	}
}
