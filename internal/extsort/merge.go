package extsort

import "math/bits"

// contender is the head of a run, in the heap of a merge.
type contender struct {
	hi, lo uint64
	run    uint64 // breaks ties, so that the merge is stable
}

// before returns 1 if c sorts before other, else 0. It has no branch, because
// on shuffled input none could be predicted.
func (c *contender) before(other *contender) int {
	_, borrow := bits.Sub64(c.run, other.run, 0)
	_, borrow = bits.Sub64(c.lo, other.lo, borrow)
	_, borrow = bits.Sub64(c.hi, other.hi, borrow)
	return int(borrow)
}

// merge passes the entries of all runs to visit in order, a batch at a time.
func merge(runs []*runReader, visit func([]Entry) error) error {
	heap := make([]contender, 0, len(runs))
	for i, r := range runs {
		if ok, err := r.next(); err != nil {
			return err
		} else if ok {
			heap = append(heap, contender{r.head.Hi, r.head.Lo, uint64(i)})
		}
	}
	for i := len(heap)/2 - 1; i >= 0; i-- {
		siftDown(heap, i, heap[i])
	}
	batch := make([]Entry, 0, batchLen)
	for len(heap) > 0 {
		r := runs[heap[0].run]
		batch = append(batch, r.head)
		switch ok, err := r.next(); {
		case err != nil:
			return err
		case ok:
			siftDown(heap, 0, contender{r.head.Hi, r.head.Lo, heap[0].run})
		default:
			last := heap[len(heap)-1]
			if heap = heap[:len(heap)-1]; len(heap) > 0 {
				siftDown(heap, 0, last)
			}
		}
		if len(batch) == batchLen || len(heap) == 0 {
			if err := visit(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return nil
}

// siftDown puts c into the hole at i. Package container/heap would cost an
// interface call for each comparison, in the loop that bounds the speed.
func siftDown(heap []contender, i int, c contender) {
	for {
		child := 2*i + 1
		if child >= len(heap) {
			break
		}
		if child+1 < len(heap) {
			child += heap[child+1].before(&heap[child])
		}
		if c.before(&heap[child]) == 1 {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i] = c
}
