package backfill

import (
	"bufio"
	"cmp"
	"container/heap"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// runLen is how many pairs are sorted in memory: 16 MiB.
	runLen    = 1 << 20
	pairLen   = 16
	bufferLen = 32 << 10
)

type pair struct{ key, value int64 }

func (a pair) compare(b pair) int {
	if a.key != b.key {
		return cmp.Compare(a.key, b.key)
	}
	return cmp.Compare(a.value, b.value)
}

// sorter sorts more pairs than fit in memory, as full runs in one temporary file.
type sorter struct {
	dir     string
	runLen  int
	pending []pair
	file    *os.File
	runs    int
}

func (s *sorter) add(p pair) error {
	if len(s.pending) == s.runLen {
		if err := s.spill(); err != nil {
			return fmt.Errorf("writing a temporary file: %w", err)
		}
	}
	s.pending = append(s.pending, p)
	return nil
}

func (s *sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "firn-backfill-"); err != nil {
			return err
		}
		// Without a name it cannot outlive the process. Windows refuses, and close tries again.
		_ = os.Remove(s.file.Name())
	}
	slices.SortFunc(s.pending, pair.compare)
	w := bufio.NewWriterSize(s.file, bufferLen)
	var b [pairLen]byte
	for _, p := range s.pending {
		binary.LittleEndian.PutUint64(b[:], uint64(p.key))
		binary.LittleEndian.PutUint64(b[8:], uint64(p.value))
		_, _ = w.Write(b[:]) // Flush reports the error.
	}
	s.pending, s.runs = s.pending[:0], s.runs+1
	return w.Flush()
}

// each visits the pairs in order. No more may be added.
func (s *sorter) each(ctx context.Context, visit func(pair) error) error {
	slices.SortFunc(s.pending, pair.compare)
	runs := merge{{memory: s.pending, left: len(s.pending)}}
	size := int64(s.runLen) * pairLen
	for i := range int64(s.runs) {
		runs = append(runs, &run{file: bufio.NewReaderSize(io.NewSectionReader(s.file, i*size, size), bufferLen), left: s.runLen})
	}
	runs = slices.DeleteFunc(runs, func(r *run) bool { return r.left == 0 })
	for _, r := range runs {
		if err := r.advance(); err != nil {
			return err
		}
	}
	heap.Init(&runs)
	for n := 0; len(runs) > 0; n++ {
		if n%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := visit(runs[0].head); err != nil {
			return err
		}
		if runs[0].left == 0 {
			heap.Pop(&runs)
			continue
		}
		if err := runs[0].advance(); err != nil {
			return err
		}
		heap.Fix(&runs, 0)
	}
	return nil
}

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
	s.file, s.pending, s.runs = nil, nil, 0
}

// run is a sorted run in the file or in memory, with left pairs after its head.
type run struct {
	head   pair
	left   int
	file   *bufio.Reader
	memory []pair
}

func (r *run) advance() error {
	if r.left--; r.file == nil {
		r.head, r.memory = r.memory[0], r.memory[1:]
		return nil
	}
	b, err := r.file.Peek(pairLen)
	if err != nil {
		return fmt.Errorf("reading a temporary file: %w", err)
	}
	r.head = pair{int64(binary.LittleEndian.Uint64(b)), int64(binary.LittleEndian.Uint64(b[8:]))}
	_, err = r.file.Discard(pairLen)
	return err
}

// merge is a heap of runs by their heads.
type merge []*run

func (m merge) Len() int           { return len(m) }
func (m merge) Less(i, j int) bool { return m[i].head.compare(m[j].head) < 0 }
func (m merge) Swap(i, j int)      { m[i], m[j] = m[j], m[i] }
func (m *merge) Push(r any)        { *m = append(*m, r.(*run)) }

func (m *merge) Pop() any {
	last := (*m)[len(*m)-1]
	*m = (*m)[:len(*m)-1]
	return last
}
