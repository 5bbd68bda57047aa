package main

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

// idRun is consecutive IDs. The harness works on runs alone, so an ID costs it
// next to nothing, and the audit is still exact.
type idRun struct{ First, Last int64 }

func runsOf[ID ~int64](ids []ID) (runs []idRun) {
	for len(ids) > 0 {
		n := 1
		for n < len(ids) && ids[n] == ids[0]+ID(n) {
			n++
		}
		runs, ids = append(runs, idRun{int64(ids[0]), int64(ids[n-1])}), ids[n:]
	}
	return runs
}

// ledger holds all that was handed out of one ID space.
type ledger struct {
	mu      sync.Mutex
	entries []entry
	total   int64
}

type entry struct {
	idRun
	from *tally
}

func (l *ledger) add(from *tally, runs []idRun) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range runs {
		l.entries, l.total = append(l.entries, entry{r, from}), l.total+r.Last-r.First+1
	}
}

func (l *ledger) size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total
}

func (l *ledger) highest() (id int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		id = max(id, e.Last)
	}
	return id
}

// audit counts each time that an ID was handed out again, and describes the first few.
func (l *ledger) audit() (duplicates int64, examples []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.entries) == 0 {
		return 0, nil
	}
	slices.SortFunc(l.entries, func(a, b entry) int { return cmp.Compare(a.First, b.First) })
	highest := l.entries[0]
	for _, e := range l.entries[1:] {
		if last := min(e.Last, highest.Last); e.First <= last {
			if duplicates += last - e.First + 1; len(examples) < 5 {
				examples = append(examples, fmt.Sprintf("%d to %d came from %s and from %s", e.First, last, highest.from.name, e.from.name))
			}
		}
		if e.Last > highest.Last {
			highest = e
		}
	}
	return duplicates, examples
}
