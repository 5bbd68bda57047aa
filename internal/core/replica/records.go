package replica

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// Worker is what the members say of a worker together: the record with the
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
	w := Worker{Worker: Unused, Number: number, Copies: copies}
	for _, c := range copies {
		rec := Unused
		if c.Exists() {
			decoded, err := record.DecodeWorker(c.Key, c.Value)
			if err == nil {
				rec = decoded
			}
			w.Err = cmp.Or(w.Err, err)
		}
		w.Records = append(w.Records, rec)
		w.Held = w.Held || c.Held
		// In a tie, a record that names a holder says more.
		if rec.Ceiling > w.Ceiling || rec.Ceiling == w.Ceiling && c.Exists() && w.Holder == "" {
			w.Worker = rec
		}
	}
	return w
}

// Worker reads one worker, and the clock of a store that has one.
func (s *Set) Worker(ctx context.Context, number int) (Worker, time.Time, error) {
	r, err := s.Get(ctx, record.WorkerKey(s.opt.Name, number))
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
func (s *Set) Workers(ctx context.Context) ([]Worker, error) {
	roll, err := s.Roll(ctx, 0)
	return roll.Workers, err
}

// Roll lists the workers, or perhaps only some if they reach a limit that is not zero.
func (s *Set) Roll(ctx context.Context, limit int) (Roll, error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	l, err := s.list(ctx, store.ListRequest{Prefix: record.WorkerPrefix(s.opt.Name), Limit: limit})
	workers := make([]Worker, 0, len(l.keys))
	for _, copies := range l.keys {
		if number, ok := record.WorkerNumber(copies[0].Key); ok {
			workers = append(workers, NewWorker(number, copies))
		}
	}
	slices.SortFunc(workers, func(a, b Worker) int { return a.Number - b.Number })
	return Roll{workers, l.now, l.partial}, err
}

// Counter is what the members say of a counter together: a record that covers each copy.
type Counter struct {
	record.Counter
	// Called is the counter's name.
	Called string
	// Found says that some member has it.
	Found  bool
	Err    error
	Copies []Copy
	// Records has each copy's content. That of an absent copy has the ceiling [NoCeiling].
	Records []record.Counter
}

// NoCeiling is below every ceiling.
const NoCeiling = -2

// NewCounter reads a counter's copies.
func NewCounter(copies []Copy) Counter {
	key := copies[0].Key
	c := Counter{Copies: copies}
	for _, one := range copies {
		rec := record.Counter{Ceiling: NoCeiling}
		if one.Exists() {
			var err error
			rec, err = record.DecodeCounter(key, one.Value)
			c.Found, c.Err = true, cmp.Or(c.Err, err)
		}
		c.Records = append(c.Records, rec)
	}
	first, last := c.Records[0], c.Records[len(c.Records)-1]
	if last.Ceiling > first.Ceiling {
		first, last = last, first
	}
	c.Counter = first.Merge(last)
	c.Called = cmp.Or(c.Name, key[strings.LastIndexByte(key, '/')+1:])
	return c
}

// Written returns a counter as it is after rec was written over every copy.
func Written(name string, rec record.Counter, copies []Copy) Counter {
	records := slices.Repeat([]record.Counter{rec}, len(copies))
	return Counter{Counter: rec, Called: name, Found: true, Copies: copies, Records: records}
}

// Counter reads one counter, and the clock of a store that has one.
func (s *Set) Counter(ctx context.Context, name string) (Counter, time.Time, error) {
	key, _ := record.CounterKey(s.opt.Name, name)
	r, err := s.Get(ctx, key)
	if err != nil {
		return Counter{}, time.Time{}, err
	}
	c := NewCounter(r.Copies)
	c.Called = name
	return c, r.Now, c.Err
}

// Counters lists the counters and families in order of name.
func (s *Set) Counters(ctx context.Context) (counters []Counter, err error) {
	for _, prefix := range record.CounterPrefixes(s.opt.Name) {
		l, err := s.list(ctx, store.ListRequest{Prefix: prefix})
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

// Hints reads the namespace's hints. They are kept in the first member alone.
func (s *Set) Hints(ctx context.Context) (record.Hints, Copy, error) {
	key := record.HintsKey(s.opt.Name)
	res, err := s.get(ctx, s.members[0], key)
	found := s.Absent(key)[0]
	found.Version = res.Entry.Version
	return record.DecodeHints(res.Entry.Value), found, err
}
