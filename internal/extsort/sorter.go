// Package extsort sorts more entries than fit in memory. It sorts them in runs, spills each run to a temporary
// file, and merges the runs.
//
// It is written for keys that are IDs and times, which allow a radix sort and runs of about two bytes an entry.
// On five million IDs, the general lanrat/extsort took 1.7 times as long as all of firn check does with this one.
package extsort

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	defaultRunLen = 1 << 21
	// batchLen is how many sorted entries are handed on at a time.
	batchLen = 4096
	// mergeMemory is shared among the read buffers of all runs.
	mergeMemory = 16 << 20
)

// Sorter collects entries, and then gives them in order. Input that fits one run never touches the disk.
// The zero Sorter is ready for use.
type Sorter struct {
	// Dir holds the temporary file. Empty means the system's directory.
	Dir string
	// RunLen is how many entries are sorted in memory at once, at 48 bytes each. Zero means two million.
	RunLen int

	entries, scratch []Entry
	file             *os.File
	runs             []run
}

// run is a sorted stretch of the file.
type run struct {
	end int64
	// wide says that some key has a low half, so that every entry stores one.
	wide bool
}

// Add takes one entry.
func (s *Sorter) Add(e Entry) error {
	if len(s.entries) == cap(s.entries) {
		if err := s.makeRoom(); err != nil {
			return err
		}
	}
	s.entries = append(s.entries, e)
	return nil
}

// makeRoom grows the run in a few large steps, which leave little garbage, and
// spills it once it is full.
func (s *Sorter) makeRoom() error {
	runLen := cmp.Or(s.RunLen, defaultRunLen)
	if len(s.entries) == runLen {
		return s.spill()
	}
	room := min(max(16*len(s.entries), 512), runLen)
	s.entries = append(make([]Entry, 0, room), s.entries...)
	return nil
}

func (s *Sorter) sort() {
	s.scratch = slices.Grow(s.scratch[:0], len(s.entries))[:len(s.entries)]
	sortEntries(s.entries, s.scratch)
}

func (s *Sorter) spill() (err error) {
	s.sort()
	r := run{wide: slices.ContainsFunc(s.entries, func(e Entry) bool { return e.Lo != 0 })}
	if s.file == nil {
		s.file, err = CreateTemp(s.Dir)
	}
	if err == nil {
		err = writeRun(s.file, s.entries, r.wide)
	}
	if err == nil {
		r.end, err = s.file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		return fmt.Errorf("cannot write a temporary file: %w", err)
	}
	s.entries, s.runs = s.entries[:0], append(s.runs, r)
	return nil
}

// Each passes every entry to visit in order, a batch at a time. No entry may be added afterwards.
func (s *Sorter) Each(ctx context.Context, visit func([]Entry) error) error {
	visitUnlessDone := func(batch []Entry) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return visit(batch)
	}
	if s.file != nil {
		return s.mergeRuns(visitUnlessDone)
	}
	s.sort()
	for batch := range slices.Chunk(s.entries, batchLen) {
		if err := visitUnlessDone(batch); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) mergeRuns(visit func([]Entry) error) error {
	if len(s.entries) > 0 {
		if err := s.spill(); err != nil {
			return err
		}
	}
	s.entries, s.scratch = nil, nil
	readers := make([]*runReader, len(s.runs))
	bufLen := min(max(mergeMemory/len(readers), 1<<10), 64<<10)
	var start int64
	for i, r := range s.runs {
		readers[i] = newRunReader(io.NewSectionReader(s.file, start, r.end-start), r.wide, bufLen)
		start = r.end
	}
	return merge(readers, visit)
}

// Close frees the memory and the temporary file.
func (s *Sorter) Close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is needed any more.
	}
	s.file, s.entries, s.scratch, s.runs = nil, nil, nil, nil
}
