package lease

import (
	"testing"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// The stories count milliseconds from zero on both clocks, with a TTL of 100.

func mono(at layout.Millis) host.Mono { return host.Mono(time.Duration(at) * time.Millisecond) }

func rec(holder string, start, ceiling layout.Millis) record.Worker {
	return record.Worker{Holder: holder, Start: start, Ceiling: ceiling}
}

var absent = replica.Unused

func inStores(n int) []replica.Copy { return []replica.Copy{{Store: "a"}, {Store: "b"}}[:n] }

func written(r record.Worker, serial int64, nonce string) record.Worker {
	r.Write = record.Write{Serial: serial, Nonce: nonce}
	return r
}

// writes is a write at a time that every store acknowledges.
func writes(at layout.Millis) []event {
	return []event{
		sending{at + 100, "mine"},
		wrote{record: replica.Worker{Copies: inStores(2)}, sent: mono(at), ttl: 100 * time.Millisecond},
	}
}

// finds is a write that fails, and then a read of each store.
func finds(at layout.Millis, records ...record.Worker) []event {
	copies := inStores(len(records))
	for i, r := range records {
		if r.Ceiling != absent.Ceiling {
			copies[i].Entry = store.Entry{Value: r.Encode(), Version: "1", Held: r.Holder != ""}
		}
	}
	return []event{
		sending{at + 100, "mine"},
		read{replica.NewWorker(7, copies), instant{mono(at), at, at}, 5 * time.Millisecond},
	}
}

// sees is a read of the namespace.
func sees(edit func(*checked)) []event {
	c := checked{usable: true, limit: layout.MaxMillis}
	edit(&c)
	return []event{c}
}

var (
	unchanged   = sees(func(*checked) {})
	changed     = sees(func(c *checked) { c.version.Revision++ })
	marked      = sees(func(c *checked) { c.changing = true })
	quarantined = sees(func(c *checked) { c.quarantined = true })
	reserved    = sees(func(c *checked) { c.usable = false })
	proposed    = sees(func(c *checked) { c.limit = 120 })
)

type ending struct {
	state state
	// from and ceiling are the last window opened.
	from, ceiling      layout.Millis
	again, lost, taken bool
}

func TestScenarios(t *testing.T) {
	type story = [][]event
	holds := func(then ...[]event) story { return append(story{writes(10), unchanged}, then...) }
	for _, s := range []struct {
		name   string
		coasts bool
		story  story
		want   ending
	}{
		{"a write alone opens nothing", false, story{writes(10)}, ending{state: claiming}},
		{"the namespace confirms it", false, holds(), ending{state: holding, from: 10, ceiling: 110}},
		{"a renewal", false, holds(writes(40), unchanged), ending{state: holding, from: 10, ceiling: 140}},
		{
			"a lost reply", false,
			holds(finds(40, rec("me", 10, 140)), writes(41), unchanged),
			ending{state: holding, from: 10, ceiling: 141},
		},
		{"a claim that never landed", false, story{finds(10, absent)}, ending{state: ended, taken: true}},

		{"a change refuses a claim", false, story{writes(10), marked}, ending{state: ended}},
		{"but not a renewal", false, holds(writes(40), marked), ending{state: holding, from: 10, ceiling: 140}},
		{
			"new settings call for another write", false,
			holds(writes(40), changed),
			ending{state: holding, from: 10, ceiling: 110, again: true},
		},
		{
			"a proposal holds a renewal back", false,
			holds(writes(40), proposed),
			ending{state: holding, from: 10, ceiling: 110},
		},
		{
			"a reserved worker is left", false,
			holds(writes(40), reserved),
			ending{state: leaving, from: 10, ceiling: 110},
		},
		{
			"a change takes the token", false,
			holds(finds(200, rec("", 10, 110))),
			ending{state: ended, from: 10, ceiling: 110, taken: true},
		},
		{
			"also from a record whose start a sweep has raised", false,
			holds(finds(200, written(rec("", 30, 110), 0, "mine"))),
			ending{state: ended, from: 10, ceiling: 110, taken: true},
		},

		{
			"a successor ends a fencing claim", false,
			holds(finds(200, rec("rival", 150, 250))),
			ending{state: ended, from: 10, ceiling: 110, taken: true},
		},
		{
			"a coaster keeps its window", true,
			holds(finds(200, rec("rival", 150, 250))),
			ending{state: leaving, from: 10, ceiling: 110, taken: true},
		},

		{
			"a lost record is written back", false,
			holds(finds(40, absent), writes(41), quarantined),
			ending{state: holding, from: 10, ceiling: 141, lost: true},
		},
		{
			"but not after the fence", true,
			holds(finds(100, absent)),
			ending{state: leaving, from: 10, ceiling: 110, lost: true},
		},
		{
			"nor over a newcomer", true,
			holds(finds(40, rec("rival", 30, 130))),
			ending{state: ended, from: 10, ceiling: 110, lost: true},
		},
		{
			"a break refuses a late renewal", true,
			holds(writes(100), quarantined),
			ending{state: leaving, from: 10, ceiling: 110},
		},

		{
			"a witness that was wiped", false,
			holds(finds(100, rec("me", 10, 110), absent), writes(101), unchanged),
			ending{state: holding, from: 10, ceiling: 201, lost: true},
		},
		{
			"a copy joins the new window on", false,
			holds(finds(40, rec("me", 10, 110), rec("", 10, 110)), writes(41), unchanged),
			ending{state: holding, from: 10, ceiling: 141},
		},
		{
			"also one whose start a sweep has raised", false,
			holds(finds(40, written(rec("", 30, 110), 1, "mine")), writes(41), unchanged),
			ending{state: holding, from: 10, ceiling: 141},
		},
		{
			"but only once no change is under way", false,
			holds(finds(40, rec("me", 10, 110), rec("", 10, 110)), writes(41), marked),
			ending{state: holding, from: 10, ceiling: 110},
		},
		{
			"a token that came back counts for its own store only", true,
			holds(finds(300, rec("me", 10, 110), rec("", 150, 250)), writes(301), unchanged),
			ending{state: holding, from: 250, ceiling: 401},
		},
		{
			"a write that was never confirmed joins no windows", true,
			holds(writes(200), changed, finds(260, rec("me", 10, 300), rec("", 150, 250)), writes(261), unchanged),
			ending{state: holding, from: 250, ceiling: 361, lost: true},
		},
		{
			"nor does it reach a gap ahead", true,
			holds(writes(200), changed, finds(201, rec("me", 10, 300), rec("", 150, 250))),
			ending{state: leaving, from: 10, ceiling: 110, lost: true},
		},
		{
			"a gap ahead moves the holder", false,
			holds(finds(40, rec("me", 10, 140), rec("", 10, 140))),
			ending{state: leaving, from: 10, ceiling: 110},
		},
		{
			"a refill has copied the record to both stores", false,
			holds(finds(40, written(rec("", 10, 110), 1, "mine"), written(rec("", 10, 110), 1, "mine")),
				writes(41), unchanged),
			ending{state: holding, from: 10, ceiling: 141},
		},
		{
			"a clone ends even a coaster's window", true,
			holds(finds(40, written(rec("me", 10, 140), 2, "other"))),
			ending{state: ended, from: 10, ceiling: 110},
		},
		{
			"a clone that is further on", true,
			holds(finds(40, written(rec("me", 10, 140), 9, "mine"))),
			ending{state: ended, from: 10, ceiling: 110},
		},
		{
			"its own write is no clone's", true,
			holds(finds(40, written(rec("me", 10, 140), 2, "mine")), writes(41), unchanged),
			ending{state: holding, from: 10, ceiling: 141},
		},
		{
			"half a claim keeps its token", false,
			story{finds(10, rec("me", 10, 110), absent), writes(11), unchanged},
			ending{state: holding, from: 10, ceiling: 111},
		},
	} {
		t.Run(s.name, func(t *testing.T) {
			c := newClaim(replica.Worker{Worker: absent, Number: 7}, "me", s.coasts, 10)
			var got ending
			for _, events := range s.story {
				for _, e := range events {
					var out outcome
					if c, out = c.step(e); out.open != nil {
						got.from, got.ceiling = c.from, c.acked
					}
					got.state, got.again = c.state, out.again
					got.lost = got.lost || out.lostIn != nil
					got.taken = got.taken || out.taken
				}
			}
			if got != s.want {
				t.Errorf("got %+v, want %+v", got, s.want)
			}
		})
	}
}
