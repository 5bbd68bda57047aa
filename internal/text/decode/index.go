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

// issuer returns the claim whose recorded window covers an ID of a worker. The node of a database's ID is
// the name of its reservation.
func (d *Decoder) issuer(id firn.ID, worker int) (firn.Worker, bool) {
	ns := d.Namespace
	if name := database(ns, id, worker); name != "" {
		return firn.Worker{Number: worker, Node: name}, true
	}
	if d.index != nil {
		ns = d.index.byWorker[worker]
	}
	if ns == nil {
		return firn.Worker{}, false
	}
	return ns.Issuer(id)
}

// database returns the name of the database that had a worker when an ID was made, or "".
func database(ns *firn.Namespace, id firn.ID, worker int) string {
	if ns == nil || len(ns.Reservations) == 0 {
		return ""
	}
	l := ns.Layout
	if len(ns.Eras) > 0 {
		l = ns.Eras.Of(id).Layout
	}
	fields, err := l.Decode(id)
	if err != nil {
		return ""
	}
	if l != ns.Layout {
		// A reservation covers the same bits in each layout, and has the numbers of the latest.
		latest, _ := ns.Layout.Decode(id)
		worker = latest.Worker
	}
	for _, r := range ns.Reservations {
		first, last, _ := r.Workers.Limits()
		if r.Database && first <= worker && worker <= last && fields.Time.After(r.Above) {
			return r.Grantee
		}
	}
	return ""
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
