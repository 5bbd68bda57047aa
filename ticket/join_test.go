package ticket_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/ticket"
)

// tables stands in for servers: each name is a table of one database. The
// name "down" is an address at which nothing listens.
type tables struct{ *sqltest.Database }

func (d tables) urls(t *testing.T, names string) []string {
	var urls []string
	for name := range strings.FieldsSeq(names) {
		url := d.URL()
		if name == "down" {
			addr, err := proc.FreeAddr()
			must(t, err)
			url = d.Via(addr)
		}
		urls = append(urls, url+"&table="+name)
	}
	return urls
}

func (d tables) refuses(t *testing.T, names string, target error, parts ...string) {
	t.Helper()
	_, err := try(t, d.urls(t, names)...)
	wantError(t, err, target, parts...)
}

func (d tables) has(name string) bool {
	_, err := d.Exec("SELECT 1 FROM " + name)
	return err == nil
}

func TestWrongListsAreRefused(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		d := tables{kind.Database(t)}
		wantIDs(t, take(t, open(t, d.urls(t, "a b")...), 2), 1, 2)
		open(t, d.urls(t, "x y")...)
		for names, cause := range map[string]string{
			"b a":      "number 2 of 2, and the list has it as number 1",
			"b down":   "number 2 of 2, and the list has it as number 1",
			"down a":   "number 1 of 2, and the list has it as number 2",
			"a a":      "number 1 of 2, and the list has it as number 2",
			"a":        "number 1 of 2, and the list has 1",
			"b":        "number 2 of 2, and the list has 1",
			"a b c":    "the list has 3",
			"a b down": "the list has 3",
			"a c":      "takes no new server",
			"c b":      "takes no new server",
			"a y":      "another set",
		} {
			d.refuses(t, names, ticket.ErrMismatch, cause)
		}
		if d.has("c") {
			t.Error("a refused list created a table")
		}
		wantIDs(t, take(t, open(t, d.urls(t, "a b")...), 2), 3, 4)
	})
}

func TestFirstStartNeedsEveryServer(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		d := tables{kind.Database(t)}
		d.refuses(t, "a down", ticket.ErrUnavailable, "the first start needs every server", "ticket server 2")
		if d.has("a") {
			t.Error("a table was created")
		}
		open(t, d.urls(t, "a b")...)
		wantIDs(t, take(t, open(t, d.urls(t, "down b")...), 3), 2, 4, 6)
		d.refuses(t, "down down", ticket.ErrUnavailable, "ticket server 1", "ticket server 2", "refused")
	})
}

func TestRepeatedServerAtFirstStartDoesNoHarm(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		d := tables{kind.Database(t)}
		d.refuses(t, "a a", ticket.ErrMismatch, "the same database")
		wantIDs(t, take(t, open(t, d.urls(t, "b a")...), 2), 1, 2)
	})
}

func TestInterruptedFirstStartIsFinished(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		d := tables{kind.Database(t)}
		undo := map[string]string{
			"absent": "DROP TABLE %s",
			"new":    "UPDATE %s SET state = 'new', servers = '', id_offset = 0, id_increment = 0",
			"joined": "UPDATE %s SET state = 'joined'",
			"ready":  "UPDATE %s SET state = 'ready'",
		}
		for i, states := range [][2]string{
			{"new", "absent"}, {"new", "new"}, {"joined", "new"}, {"new", "joined"}, {"joined", "joined"}, {"ready", "joined"}, {"joined", "ready"},
		} {
			a, b := fmt.Sprint("a", i), fmt.Sprint("b", i)
			open(t, d.urls(t, a+" "+b)...).Close()
			d.Run(t, fmt.Sprintf(undo[states[0]], a), fmt.Sprintf(undo[states[1]], b))
			if states[0] != "ready" {
				// Nothing shows yet that the silent server agreed.
				d.refuses(t, a+" down", ticket.ErrUnavailable, "first start")
			}
			if states[0] == "joined" {
				d.refuses(t, a+" stranger", ticket.ErrMismatch)
			}
			s := open(t, d.urls(t, a+" "+b)...)
			wantIDs(t, take(t, s, 4), 1, 2, 3, 4)
			s.Close()
		}
	})
}

func TestInterruptedFirstStartKeepsTheFloor(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		d := tables{kind.Database(t)}
		for i, c := range []struct {
			joined, left    string
			begun, finished firn.ID
		}{{"a", "b", 1000, 0}, {"b", "a", 1000, 0}, {"a", "b", 0, 1000}} {
			urls := d.urls(t, fmt.Sprint("a", i, " b", i))
			start := func(floor firn.ID) {
				cfg := patient
				cfg.Floor = floor
				s, err := tryWith(t, cfg, urls...)
				must(t, err)
				s.Close()
			}
			start(c.begun)
			d.Run(t, fmt.Sprint("UPDATE ", c.joined, i, " SET state = 'joined'"),
				fmt.Sprint("UPDATE ", c.left, i, " SET state = 'new', servers = '', id_offset = 0, id_increment = 0, last_id = 0"))
			start(c.finished)
			wantIDs(t, take(t, open(t, urls...), 2), 1001, 1002)
		}
	})
}

func TestRacingFirstStarts(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		d := tables{kind.Database(t)}
		for i, race := range []struct {
			lists   []string
			winners int // at least
		}{
			{[]string{"a b", "a b", "a b", "a b"}, 4},
			{[]string{"a b c", "a b c", "a b c"}, 3},
			{[]string{"a b", "b a", "a b", "b a"}, 2},
			{[]string{"a b c", "c a b", "b c a"}, 1},
			{[]string{"a b", "a c"}, 1},
			{[]string{"a b", "c b"}, 1},
			{[]string{"a b", "a", "a a"}, 1},
		} {
			for round := range 2 {
				var mu sync.Mutex
				var winners []string
				var ids []firn.ID
				var wg sync.WaitGroup
				for _, list := range race.lists {
					suffix := fmt.Sprint(i, "_", round)
					urls := d.urls(t, strings.ReplaceAll(list, " ", suffix+" ")+suffix)
					wg.Go(func() {
						s, err := try(t, urls...)
						if err != nil {
							wantError(t, err, ticket.ErrMismatch)
							return
						}
						defer s.Close()
						batch := make([]firn.ID, 3)
						if err := s.Fill(t.Context(), batch); err != nil {
							t.Error(err)
						}
						mu.Lock()
						defer mu.Unlock()
						winners, ids = append(winners, list), append(ids, batch...)
					})
				}
				wg.Wait()
				if len(winners) < race.winners || len(slices.Compact(slices.Clone(winners))) != 1 {
					t.Errorf("of %q, these started: %q", race.lists, winners)
				}
				wantDistinct(t, ids)
			}
		}
	})
}

func TestEditedRowIsRefused(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		d := tables{kind.Database(t)}
		for i, edit := range []string{"format = 3", "id_offset = 2", "id_increment = 1", "state = 'on'", "last_id = -9"} {
			names := fmt.Sprint("a", i, " b", i)
			s := open(t, d.urls(t, names)...)
			d.Run(t, fmt.Sprint("UPDATE a", i, " SET ", edit))
			wantIDs(t, take(t, s, 3), 2, 4, 6)
			d.refuses(t, names, store.ErrUnusable, "ticket server 1")
			s.Close()
		}
	})
}
