package namespace

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// Worker is what the stores say of a worker together: the record with the
// highest ceiling, held if it is held in either.
type Worker struct {
	record.Worker
	Number int
	Held   bool
	// Err is why a copy could not be read, if one could not.
	Err    error
	Copies []Copy
	// Records has each copy's content. That of an absent copy is [Unused].
	Records []record.Worker
}

// Unused stands for the record of a worker that has none.
var Unused = record.Worker{Start: layout.MinMillis, Ceiling: layout.MinMillis, Written: layout.MinMillis}

// NewWorker reads a worker's copies.
func NewWorker(number int, copies []Copy) Worker {
	w := Worker{Worker: Unused, Number: number, Copies: copies, Records: make([]record.Worker, len(copies))}
	for i, c := range copies {
		rec := Unused
		if c.Exists() {
			found, err := record.DecodeWorker(c.Key, c.Value)
			if w.Err = cmp.Or(w.Err, err); err == nil {
				rec = found
			}
		}
		w.Records[i], w.Held = rec, w.Held || c.Held
		if rec.Ceiling > w.Ceiling || rec.Ceiling == w.Ceiling && c.Exists() && w.Holder == "" {
			w.Worker = rec
		}
	}
	w.Frozen = false
	return w
}

// Worker reads one worker.
func (g *Guard) Worker(ctx context.Context, number int) (Worker, time.Time, error) {
	r, err := g.Get(ctx, record.WorkerKey(g.opt.Name, number))
	return NewWorker(number, r.Copies), r.Now, err
}

// Roll is a listing of workers.
type Roll struct {
	// Workers are in order of number.
	Workers []Worker
	// Now is the clock of a store that has one.
	Now time.Time
	// Partial says that only some workers are here, and perhaps not all their copies.
	Partial bool
}

// Workers lists every worker.
func (g *Guard) Workers(ctx context.Context) ([]Worker, error) {
	roll, err := g.Roll(ctx, 0)
	return roll.Workers, err
}

// Roll lists the workers, or perhaps only some if they reach a limit that is not zero.
func (g *Guard) Roll(ctx context.Context, limit int) (Roll, error) {
	l, err := g.list(ctx, store.ListRequest{Prefix: record.WorkerPrefix(g.opt.Name), Limit: limit})
	workers := make([]Worker, 0, len(l.keys))
	for _, copies := range l.keys {
		if number, ok := record.WorkerNumber(copies[0].Key); ok {
			workers = append(workers, NewWorker(number, copies))
		}
	}
	slices.SortFunc(workers, func(a, b Worker) int { return a.Number - b.Number })
	return Roll{workers, l.now, l.partial}, err
}

// Counter is what the stores say of a counter together.
type Counter struct {
	record.Counter
	// Called is the counter's name.
	Called string
	// Found says that some store has it.
	Found bool
	// Lowest is the lowest ceiling of any copy that is not frozen, where an absent one is below all.
	Lowest int64
	Err    error
	Copies []Copy
}

// Absent is below every ceiling.
const Absent = -2

// NewCounter reads a counter's copies.
func NewCounter(copies []Copy) Counter {
	key := copies[0].Key
	c := Counter{Called: key[strings.LastIndexByte(key, '/')+1:], Copies: copies}
	c.Lowest = math.MaxInt64
	for _, found := range copies {
		ceiling := int64(Absent)
		if found.Exists() {
			rec, err := record.DecodeCounter(key, found.Value)
			if !c.Found {
				c.Counter = rec
			}
			c.Counter, c.Found, c.Err, ceiling = c.Merge(rec), true, cmp.Or(c.Err, err), rec.Ceiling
		}
		if len(copies) == 1 || !record.IsFrozen(found.Value) {
			c.Lowest = min(c.Lowest, ceiling)
		}
	}
	c.Called = cmp.Or(c.Name, c.Called)
	return c
}

// Counters lists the counters and families in order of name.
func (g *Guard) Counters(ctx context.Context) (counters []Counter, err error) {
	for _, prefix := range record.CounterPrefixes(g.opt.Name) {
		l, err := g.list(ctx, store.ListRequest{Prefix: prefix})
		if err != nil {
			return nil, err
		}
		for _, copies := range l.keys {
			counters = append(counters, NewCounter(copies))
		}
	}
	slices.SortFunc(counters, func(a, b Counter) int { return strings.Compare(a.Called, b.Called) })
	return counters, nil
}
