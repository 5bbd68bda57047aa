package replica

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// HashMark begins the name, in a page, of an unreadable record whose key is a hash. The next page can then follow it.
const HashMark = "#"

// CounterPage lists up to limit counters and families whose keys follow that of the one called after, in order of
// key. An empty after starts at the first. The page is short only at the end.
func (s *Set) CounterPage(ctx context.Context, after string, limit int) ([]Counter, error) {
	var afterKey string
	hashed := record.CounterPrefixes(s.opt.Name)[1]
	if hash, marked := strings.CutPrefix(after, HashMark); marked {
		afterKey = hashed + hash
	} else if after != "" {
		afterKey, _ = record.CounterKey(s.opt.Name, after)
	}
	var page []Counter
	for _, prefix := range record.CounterPrefixes(s.opt.Name) { // They are in order too.
		passed := afterKey > prefix && !strings.HasPrefix(afterKey, prefix)
		if passed || len(page) == limit {
			continue
		}
		req := store.ListRequest{Prefix: prefix, After: max(afterKey, prefix), Limit: limit - len(page)}
		keys, err := s.listPage(ctx, req)
		if err != nil {
			return nil, err
		}
		for _, copies := range keys {
			c := NewCounter(copies)
			if key, _ := record.CounterKey(s.opt.Name, c.Called); key != copies[0].Key && prefix == hashed {
				c.Called = HashMark + strings.TrimPrefix(copies[0].Key, hashed)
			}
			page = append(page, c)
		}
	}
	return page, nil
}

// listPage returns the copies of the first keys above req.After. Each of those is also among the first of any member
// that has it, so no copy is missed.
func (s *Set) listPage(ctx context.Context, req store.ListRequest) ([][]Copy, error) {
	byKey := map[string][]Copy{}
	for i, g := range s.members {
		res, err := g.List(ctx, req)
		if err == nil && !res.Paged && (res.Partial || len(res.Entries) >= req.Limit) {
			// The store cannot page, and may have cut its listing anywhere.
			res, err = g.List(ctx, store.ListRequest{Prefix: req.Prefix})
		}
		if err != nil {
			return nil, describe("listing", req.Prefix, g, err)
		}
		for _, entry := range res.Entries {
			if entry.Key <= req.After {
				continue
			}
			if byKey[entry.Key] == nil {
				byKey[entry.Key] = s.Absent(entry.Key)
			}
			byKey[entry.Key][i].Entry = entry
		}
	}
	keys := slices.Sorted(maps.Keys(byKey))
	page := make([][]Copy, min(len(keys), req.Limit))
	for i := range page {
		page[i] = byKey[keys[i]]
	}
	return page, nil
}
