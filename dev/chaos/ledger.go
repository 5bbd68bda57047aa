package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/audit"
)

// idRun is consecutive IDs. It keeps pipes and queues small, and loses nothing.
type idRun struct {
	first firn.ID
	count int64
}

const runLen = 16

func (r idRun) last() firn.ID { return r.first + firn.ID(r.count-1) }

func (r idRun) append(b []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, uint64(r.first)), uint64(r.count))
}

func parseRun(b [runLen]byte) idRun {
	return idRun{firn.ID(binary.BigEndian.Uint64(b[:])), int64(binary.BigEndian.Uint64(b[8:]))}
}

func runsOf(ids []firn.ID) iter.Seq[idRun] {
	return func(yield func(idRun) bool) {
		for start, end := 0, 1; start < len(ids); end++ {
			if end == len(ids) || ids[end] != ids[end-1]+1 {
				if !yield(idRun{ids[start], int64(end - start)}) {
					return
				}
				start = end
			}
		}
	}
}

// ledger passes every ID to the auditor behind `firn check`.
type ledger struct {
	auditor *audit.Auditor
	sources []string
	queue   chan entry
	done    chan error
	// received is counted apart from the auditor, which must arrive at the same number.
	received atomic.Int64
}

type entry struct {
	idRun
	source int
}

func newLedger(dir string) *ledger {
	l := &ledger{auditor: audit.New(audit.Options{Dir: dir}), queue: make(chan entry, 1<<16), done: make(chan error, 1)}
	go func() {
		var (
			err   error
			ids   []firn.ID
			lines = map[int]int64{}
		)
		for e := range l.queue {
			ids = ids[:0]
			for i := range firn.ID(e.count) {
				ids = append(ids, e.first+i)
			}
			if err == nil {
				err = l.auditor.AddBatch(ids, audit.Place{Source: e.source, Line: lines[e.source] + 1})
			}
			lines[e.source] += e.count
		}
		l.done <- err
	}()
	return l
}

// source returns the function through which one named source hands in its IDs.
func (l *ledger) source(name string) func(idRun) {
	l.sources = append(l.sources, name)
	source := len(l.sources) - 1
	return func(r idRun) {
		l.received.Add(r.count)
		l.queue <- entry{r, source}
	}
}

// finish audits, once every source has ended. It describes the first few duplicates.
func (l *ledger) finish() (sum audit.Summary, examples []string, err error) {
	defer l.auditor.Close()
	close(l.queue)
	if err := <-l.done; err != nil {
		return sum, nil, err
	}
	sum, err = l.auditor.Finish(context.Background(), func(d audit.Duplicate) error {
		if len(examples) < 10 {
			var places []string
			for _, p := range d.Places {
				places = append(places, fmt.Sprintf("number %d of %s", p.Line, l.sources[p.Source]))
			}
			examples = append(examples, fmt.Sprintf("%v is %s", d.ID.String(), strings.Join(places, " and ")))
		}
		return nil
	})
	if err == nil && sum.IDs != l.received.Load() {
		err = fmt.Errorf("%d IDs were handed out, but %d were audited", l.received.Load(), sum.IDs)
	}
	return sum, examples, err
}
