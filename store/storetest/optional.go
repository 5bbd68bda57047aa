package storetest

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/firnid/firn/store"
)

// lineage passes a store that reports none.
func lineage(s *session) {
	first := s.connect().swap(s.key("a/1"), "", "v", 0)
	if len(first.Lineage) > store.MaxLineageLen {
		s.Fatalf("the lineage has %d bytes; the limit is %d", len(first.Lineage), store.MaxLineageLen)
	}
	c := s.connect()
	got, getErr := c.Get(s.ctx, store.GetRequest{Key: s.key("a/1")})
	absent, absentErr := c.Get(s.ctx, store.GetRequest{Key: s.key("b/1")})
	listed, listErr := c.List(s.ctx, store.ListRequest{Prefix: s.key("a/")})
	empty, emptyErr := c.List(s.ctx, store.ListRequest{Prefix: s.key("b/")})
	if err := errors.Join(getErr, absentErr, listErr, emptyErr); err != nil {
		s.Fatalf("%v", err)
	}
	for call, lineage := range map[string]string{
		"Get":                  got.Lineage,
		"Get of an absent key": absent.Lineage,
		"List":                 listed.Lineage,
		"an empty List":        empty.Lineage,
		"a second Swap":        c.swap(s.key("a/1"), first.Version, "w", s.ttl).Lineage,
	} {
		if !store.SameLineage(lineage, first.Lineage) || (lineage == "") != (first.Lineage == "") {
			s.Fatalf("%s reports the lineage %q, and another connection's Swap %q", call, lineage, first.Lineage)
		}
	}
}

// serverID passes a store that is no [store.ServerNamer].
func serverID(s *session) {
	var ids []string
	for range 2 {
		namer, ok := s.connect().Store.(store.ServerNamer)
		if !ok {
			return
		}
		id, err := namer.ServerID(s.ctx)
		if err != nil {
			s.Fatalf("ServerID: %v", err)
		}
		ids = append(ids, id)
	}
	if ids[0] != ids[1] {
		s.Fatalf("two connections name their server %q and %q", ids[0], ids[1])
	}
}

// pages passes a store that cannot page.
func pages(s *session) {
	c := s.connect()
	// '-' sorts before the slash and the dot, and '0' and '_' after them.
	var want []string
	for _, name := range []string{"a", "a-b", "a-b-c", "a-c", "a0", "a_", "b", "c"} {
		want = append(want, s.key("p_/"+name))
	}
	strangers := []string{"p_", "p_-/a", "p_0", "px/a", "p_/a/1", "p_/a/2", "p_/a/3", "p_/d/1"}
	for _, name := range strangers {
		c.swap(s.key(name), "", "v", 0)
	}
	for _, key := range want {
		c.swap(key, "", "v", 0)
	}
	for _, limit := range []int{1, 2, 3, 8, 9} {
		req := store.ListRequest{Prefix: s.key("p_/"), After: s.key("p_/"), Limit: limit}
		for rest, more := want, true; more; {
			res, err := c.List(s.ctx, req)
			if err != nil {
				s.Fatalf("List(%+v): %v", req, err)
			}
			if !res.Paged {
				return
			}
			var got []string
			for _, e := range res.Entries {
				got = append(got, e.Key)
			}
			slices.Sort(got)
			page := rest[:min(limit, len(rest))]
			rest = rest[len(page):]
			if !slices.Equal(got, page) || len(rest) > 0 && !res.Partial {
				s.Fatalf("List(%+v) has %q, partial %t; want %q, and %d more", req, got, res.Partial, page, len(rest))
			}
			if more = res.Partial && len(page) > 0; more {
				req.After = page[len(page)-1]
			}
		}
	}
}

// roots passes a store that is no [store.RootLister].
func roots(s *session) {
	c := s.connect()
	lister, ok := s.connect().Store.(store.RootLister)
	if !ok {
		return
	}
	// '-' sorts before the slash, and '0' and '_' after it.
	for _, rest := range []string{"", "/a", "/b/c", "-x/a", "0", "_y/a/b/c"} {
		c.swap(s.root+rest, "", "v", 0)
	}
	got, err := lister.Roots(s.ctx)
	if err != nil {
		s.Fatalf("Roots: %v", err)
	}
	got = slices.DeleteFunc(got, func(root string) bool { return !strings.HasPrefix(root, s.root) })
	slices.Sort(got)
	if want := []string{s.root, s.root + "-x", s.root + "0", s.root + "_y"}; !slices.Equal(got, want) {
		s.Fatalf("Roots has %q, want %q", got, want)
	}
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	if _, err := lister.Roots(ended); !errors.Is(err, context.Canceled) {
		s.Fatalf("Roots with an ended context: got %v, want %v", err, context.Canceled)
	}
}
