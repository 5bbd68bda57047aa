package storetest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/firnid/firn/store"
)

func absentKey(s *session) {
	c, key := s.connect(), s.key("workers/1")
	c.conflict(key, c.swap(s.key("other"), "", "v", 0).Version)
	e := c.get(key)
	s.expect(e, key, "", "")
	if e.Held {
		s.Fatalf("an absent key is held")
	}
	if entries := c.list(s.key("workers/")); len(entries) != 0 {
		s.Fatalf("an unused prefix lists %v", entries)
	}
}

func (c conn) conflict(key string, version store.Version) {
	c.Helper()
	if _, err := c.try(key, version, "must not land", c.ttl); !errors.Is(err, store.ErrConflict) {
		c.Fatalf("Swap(%s) at the wrong version %q: got %v, want ErrConflict", key, version, err)
	}
}

func values(s *session) {
	writer, reader, key := s.connect(), s.connect(), s.key("value")
	var version store.Version
	for _, value := range []string{
		`{"b": 1.0,  "a":9007199254740993}`,
		" spaces and line ends \r\n",
		`'; -- \ " % $1 ?`,
		"névé 雪 🏔",
		strings.Repeat("x", store.MaxValueLen),
		"x",
	} {
		version = writer.swap(key, version, value, 0).Version
		e := reader.get(key)
		s.expect(e, key, value, version)
		clear(e.Value) // The caller owns what it is given.
		s.expect(reader.list(s.root + "/")[key], key, value, version)
	}
}

// keys tries names that a back end's own naming rules might fold together.
func keys(s *session) {
	c := s.connect()
	long := s.key(strings.Repeat("k", store.MaxKeyLen-len(s.root)-2))
	all := []string{s.root, long + "1", long + "2"}
	for _, name := range []string{"a/b/c", "a/b", "a", "a-b", "a_b", "a--b", "ab", "_", "-", "1", "01", "a/held", "a/lease"} {
		all = append(all, s.key(name))
	}
	versions := map[string]store.Version{}
	for _, key := range all {
		s.expect(c.get(key), key, "", "")
		versions[key] = c.swap(key, "", key, s.ttl).Version
	}
	for _, key := range all {
		s.expect(c.get(key), key, key, versions[key])
	}
}

func staleVersion(s *session) {
	c, key := s.connect(), s.key("workers/1")
	stale := []store.Version{""}
	// The value never changes, yet each write must get a version of its own.
	version := c.swap(key, "", "same", 0).Version
	for range 3 {
		stale = append(stale, version)
		version = c.swap(key, version, "same", 0).Version
	}
	for _, old := range stale {
		c.conflict(key, old)
	}
	e := c.get(key)
	s.expect(e, key, "same", version)
	if e.Held {
		s.Fatalf("a refused swap took the lease")
	}
}

func recreatedKey(s *session) {
	c, key := s.connect(), s.key("workers/1")
	first := c.swap(key, "", "one", 0).Version
	second := c.swap(key, first, "two", s.ttl).Version
	s.remove(key)
	c.conflict(key, second)
	e := c.get(key)
	s.expect(e, key, "", "")
	if e.Held || len(c.list(s.key("workers/"))) != 0 {
		s.Fatalf("a deleted key is still held or listed")
	}
	var version store.Version
	for _, value := range []string{"one", "two"} {
		version = c.swap(key, version, value, 0).Version
		c.conflict(key, first)
		c.conflict(key, second)
	}
	if c.get(key).Held {
		s.Fatalf("a re-created key is held by the deleted key's lease")
	}
}

func list(s *session) {
	c := s.connect()
	for _, name := range []string{"a_b", "a_b/0/below", "a_b/only/below", "a_bc/1", "a-b/1", "axb/1", "a_b0", "a_b-"} {
		c.swap(s.key(name), "", "not listed", 0)
	}
	// More keys than one etcd transaction takes.
	want := map[string]store.Version{}
	for i := range 130 {
		key := s.key("a_b/" + strconv.Itoa(i))
		want[key] = c.swap(key, "", key, 0).Version
	}
	got := s.connect().list(s.key("a_b/"))
	for key := range got {
		if want[key] == "" {
			s.Fatalf("List(%s) has %s", s.key("a_b/"), key)
		}
	}
	for key, version := range want {
		s.expect(got[key], key, key, version)
	}
	for _, limit := range []int{10, 1000} {
		res, err := c.List(s.ctx, store.ListRequest{Prefix: s.key("a_b/"), Limit: limit})
		if err != nil || res.Partial && limit > len(want) || !res.Partial && len(res.Entries) != len(want) {
			s.Fatalf("List with a limit of %d has %d of %d keys, and Partial is %v: %v", limit, len(res.Entries), len(want), res.Partial, err)
		}
		for _, e := range res.Entries {
			s.expect(e, e.Key, e.Key, want[e.Key])
		}
	}
}

// race runs task in eight goroutines over four connections.
func (s *session) race(task func(c conn, racer int) error) {
	s.Helper()
	conns := []conn{s.connect(), s.connect(), s.connect(), s.connect()}
	errs := make([]error, 2*len(conns))
	var racers sync.WaitGroup
	for i := range errs {
		racers.Go(func() { errs[i] = task(conns[i%len(conns)], i) })
	}
	racers.Wait()
	if err := errors.Join(errs...); err != nil {
		s.Fatalf("%v", err)
	}
}

func concurrentCreate(s *session) {
	const rounds = 8
	var winners sync.Map
	s.race(func(c conn, racer int) error {
		for round := range rounds {
			key := s.key("workers/" + strconv.Itoa(round))
			_, err := c.try(key, "", strconv.Itoa(racer), s.ttl)
			if errors.Is(err, store.ErrConflict) {
				continue
			} else if err != nil {
				return err
			}
			if other, taken := winners.LoadOrStore(key, strconv.Itoa(racer)); taken {
				return fmt.Errorf("racers %v and %d both created %s", other, racer, key)
			}
		}
		return nil
	})
	entries := s.connect().list(s.key("workers/"))
	if len(entries) != rounds {
		s.Fatalf("%d keys exist, want %d", len(entries), rounds)
	}
	for key, e := range entries {
		if winner, _ := winners.Load(key); winner != string(e.Value) {
			s.Fatalf("%s holds the value of racer %s, but the winner was %v", key, e.Value, winner)
		}
	}
}

// concurrentSwap counts by compare-and-swap: no increment may be lost.
func concurrentSwap(s *session) {
	const each = 4
	first, key := s.connect(), s.key("counter")
	first.swap(key, "", "0", 0)
	s.race(func(c conn, _ int) error {
		for done := 0; done < each; {
			res, err := c.Get(s.ctx, store.GetRequest{Key: key})
			if err != nil {
				return err
			}
			n, err := strconv.Atoi(string(res.Entry.Value))
			if err != nil {
				return err
			}
			if _, err := c.try(key, res.Entry.Version, strconv.Itoa(n+1), 0); err == nil {
				done++
			} else if !errors.Is(err, store.ErrConflict) {
				return err
			}
		}
		return nil
	})
	if got := string(first.get(key).Value); got != strconv.Itoa(8*each) {
		s.Fatalf("%d acknowledged increments add up to %s", 8*each, got)
	}
}
