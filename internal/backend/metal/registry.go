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
	// cards is keyed by the accelerator's entry id. The PCI tree is large, so it is read only when a GPU appears.
	cards map[uint64]card
}

// card holds the properties of the PCI device above an accelerator. It is zero if there is no such device.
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
	return !seen && g.driver.vendor != apple && g.node.entryID() != 0
}

// findCards reads the PCI tree. It returns an error if a retry may succeed, so that a temporary failure does not change a
// GPU's id. A tree that cannot be parsed is not an error, because a retry would not help and only the addresses are lost.
func (r *registry) findCards(ctx context.Context, gpus []gpu) error {
	tree, err := r.list(ctx, "-c", "IOPCIDevice")
	if err != nil && !errors.Is(err, errUnparsable) {
		return err
	}
	cards := make(map[uint64]card, len(gpus))
	for _, g := range gpus {
		cards[g.node.entryID()] = r.cards[g.node.entryID()]
	}
	assignCards(tree, card{}, cards)
	r.cards = cards
	return nil
}

// assignCards sets each entry of cards to the nearest PCI device above that accelerator.
func assignCards(nodes []node, above card, cards map[uint64]card) {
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
		assignCards(n.children(), nearest, cards)
	}
}
