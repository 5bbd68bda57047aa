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
