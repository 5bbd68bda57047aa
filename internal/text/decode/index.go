package decode

import (
	"slices"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/layout"
)

// index holds what a Decoder would otherwise work out again for each ID of a long list.
type index struct {
	made layout.Millis
	// byWorker has the namespace with only the claims of one worker.
	byWorker map[int]*firn.Namespace
	// names has the names of each set of presets that has come up.
	names map[presetSet][]string
}

// Index makes Decode faster for a long list. From then on d is not safe for concurrent use, and the results share
// their PlausibleLayouts.
func (d *Decoder) Index() {
	d.index = &index{made: layout.At(time.Now()), byWorker: map[int]*firn.Namespace{}, names: map[presetSet][]string{}}
	if d.Namespace == nil {
		return
	}
	for _, claim := range slices.Concat(d.Namespace.Workers, d.Namespace.Earlier) {
		ns := d.index.byWorker[claim.Number]
		if ns == nil {
			ns = new(*d.Namespace)
			ns.Workers, ns.Earlier = nil, nil
			d.index.byWorker[claim.Number] = ns
		}
		ns.Workers = append(ns.Workers, claim)
	}
}

// issuer returns the claim whose recorded window covers an ID of a worker.
func (d *Decoder) issuer(id firn.ID, worker int) (firn.Worker, bool) {
	ns := d.Namespace
	if d.index != nil {
		ns = d.index.byWorker[worker]
	}
	if ns == nil {
		return firn.Worker{}, false
	}
	return ns.Issuer(id)
}

// now returns the time by which to judge an ID of some time. The clock is read again only for one that is newer
// than the index, as in a log that is being followed.
func (d *Decoder) now(made layout.Millis) layout.Millis {
	switch {
	case !d.Now.IsZero():
		return layout.At(d.Now)
	case d.index != nil && made <= d.index.made:
		return d.index.made
	}
	return layout.At(time.Now())
}

func (d *Decoder) namesOf(set presetSet) []string {
	if d.index == nil {
		return set.names()
	}
	names, known := d.index.names[set]
	if !known {
		names = set.names()
		d.index.names[set] = names
	}
	return names
}
