package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/firnid/firn"
)

// watch follows who issues on which worker, from the IDs alone.
type watch struct {
	mu        sync.Mutex
	workers   [workers]sighting
	handovers int
	falls     int
}

type sighting struct {
	node *node
	id   firn.ID
	at   time.Time
}

func (w *watch) saw(n *node, id firn.ID, at time.Time) {
	fields, err := firn.Layout{}.Decode(id)
	if err != nil || fields.Worker >= workers {
		panic(fmt.Sprintf("%s issued %d, which no allowed worker can make", n.spec.Name, id))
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

func (w *watch) fell() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.falls++
}

// issuingSince returns each worker's node, or names a worker with no ID since then.
func (w *watch) issuingSince(since time.Time) ([]*node, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var nodes []*node
	for worker, last := range w.workers {
		if !last.at.After(since) {
			return nil, fmt.Errorf("nobody issues on worker %d", worker)
		}
		nodes = append(nodes, last.node)
	}
	return nodes, nil
}
