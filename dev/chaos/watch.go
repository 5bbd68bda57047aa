package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/firnid/firn"
)

// watch follows who issues on which worker, from the IDs alone. It hears of no
// coasting, and the storm's layouts all keep the worker in the same bits.
type watch struct {
	mu        sync.Mutex
	workers   [workers]sighting
	handovers int
}

type sighting struct {
	node *node
	id   firn.ID
	at   time.Time
}

func (w *watch) saw(n *node, id firn.ID, at time.Time) {
	fields, err := firn.Layout{}.Decode(id)
	if err != nil || fields.Worker >= workers {
		n.rig.abort(fmt.Errorf("%s issued %d, which no allowed worker can make", n.name, id))
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// A paused process may deliver late what it drew before its successor began.
	if last := &w.workers[fields.Worker]; id > last.id {
		if last.node != nil && last.node != n {
			w.handovers++
		}
		*last = sighting{n, id, at}
	}
}

// issuingSince returns each worker's node, or nil if a worker has had no ID since then.
func (w *watch) issuingSince(since time.Time) (nodes []*node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, last := range w.workers {
		if !last.at.After(since) {
			return nil
		}
		nodes = append(nodes, last.node)
	}
	return nodes
}

func (w *watch) handedOver() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.handovers
}
