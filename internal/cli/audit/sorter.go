package audit

import (
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// batchLen is how many sorted entries are handed on at a time.
	batchLen = 4096
	// mergeMemory is shared among the read buffers of all runs.
	mergeMemory = 16 << 20
)

// sorter is an external sort. Input that fits one run never touches the disk.
type sorter struct {
	dir     string
	runLen  int
	wide    bool
	scratch *[]entry

	entries []entry
	file    *os.File
	ends    []int64 // the offset in file at which each run ends
}

func (s *sorter) add(e entry) error {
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
func (s *sorter) makeRoom() error {
	if n := len(s.entries); n < s.runLen {
		s.entries = append(make([]entry, 0, min(max(16*n, 512), s.runLen)), s.entries...)
		return nil
	}
	return s.spill()
}

func (s *sorter) sort() {
	*s.scratch = slices.Grow((*s.scratch)[:0], len(s.entries))[:len(s.entries)]
	sortEntries(s.entries, *s.scratch)
}

func (s *sorter) spill() (err error) {
	s.sort()
	if s.file == nil {
		s.file, err = createTemp(s.dir)
	}
	if err == nil {
		err = writeRun(s.file, s.entries, s.wide)
	}
	var end int64
	if err == nil {
		end, err = s.file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		return fmt.Errorf("cannot spill IDs to a temporary file: %w", err)
	}
	s.entries, s.ends = s.entries[:0], append(s.ends, end)
	return nil
}

// drain passes every entry to visit in order, a batch at a time.
func (s *sorter) drain(visit func([]entry) error) error {
	if s.file == nil {
		s.sort()
		for batch := range slices.Chunk(s.entries, batchLen) {
			if err := visit(batch); err != nil {
				return err
			}
		}
		return nil
	}
	if len(s.entries) > 0 {
		if err := s.spill(); err != nil {
			return err
		}
	}
	runs := make([]*runReader, len(s.ends))
	bufLen := min(max(mergeMemory/len(runs), 1<<10), 64<<10)
	var start int64
	for i, end := range s.ends {
		runs[i] = newRunReader(io.NewSectionReader(s.file, start, end-start), s.wide, bufLen)
		start = end
	}
	return merge(runs, visit)
}

func (s *sorter) close() error {
	file := s.file
	s.file, s.entries, s.ends = nil, nil, nil
	if file == nil {
		return nil
	}
	return file.Close()
}
