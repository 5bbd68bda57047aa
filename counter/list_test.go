package counter_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

// lister counts the entries that it lists. Without paging, it cuts a listing anywhere.
type lister struct {
	*memstore.Store
	paging bool
	listed int
}

func (l *lister) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	if !l.paging {
		req.After = ""
	}
	res, err := l.Store.List(ctx, req)
	if !res.Paged && req.Limit > 0 && len(res.Entries) > req.Limit {
		res.Entries, res.Partial = res.Entries[:2], true
	}
	l.listed += len(res.Entries)
	return res, err
}

func TestPagesHaveEachCounterOnce(t *testing.T) {
	for _, paging := range []bool{true, false} {
		ctx := t.Context()
		first, second := &lister{Store: memstore.New(), paging: paging}, &lister{Store: memstore.New(), paging: true}
		st := firn.WithWitness(first, second)
		var want []string
		for i := range 20 {
			for _, name := range []string{fmt.Sprint("plain", i), fmt.Sprint("day:", i)} {
				must(counter.Create(ctx, st, "", name, 1))
				want = append(want, name)
			}
		}
		// Each store has lost a record, and a third is damaged.
		lost, _ := record.CounterKey("default", "day:3")
		first.Delete(lost)
		second.Delete("default/counters/plain3")
		damaged := "default/named/" + "8000000000000000"
		must(first.Swap(ctx, store.SwapRequest{Key: damaged, Value: []byte("junk")}))
		want = append(want, "#8000000000000000")

		for _, limit := range []int{1, 7, 20, 100} {
			var got []string
			for after := ""; len(got) <= len(want); after = got[len(got)-1] {
				first.listed = 0
				page := must(counter.ListPage(ctx, st, "", after, limit))
				if paging && first.listed > limit {
					t.Errorf("a page of %d cost %d entries", limit, first.listed)
				}
				for _, c := range page {
					got = append(got, c.Name)
				}
				if len(page) < limit {
					break
				}
			}
			if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Errorf("pages of %d, with paging %v: %v", limit, paging, got)
			}
		}
	}
}
