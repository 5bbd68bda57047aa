package membership

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

const now = layout.Millis(1_800_000_000_000)

type step func(record.Settings) record.Settings

var edits int

// after returns the settings that some steps make, each as an edit of its own.
func after(s record.Settings, steps ...step) record.Settings {
	for _, change := range steps {
		next := change(s.Clone())
		if next.Equal(s) {
			continue
		}
		edits++
		var err error
		if s, err = Revise(s, next, fmt.Sprint("edit", edits)); err != nil {
			panic(err)
		}
	}
	return s
}

var (
	alone = record.Settings{
		Identity: "one", Revision: 1, Edits: []record.Edit{{Revision: 1, ID: "first"}},
		Members: []record.Member{{ID: "a"}}, Eras: []record.Era{{Layout: layout.Default}}, LongestTTL: time.Minute,
	}
	paired = after(alone, add("b"), Commit)
)

func add(id string) step  { return func(s record.Settings) record.Settings { return Add(s, id) } }
func drop(id string) step { return func(s record.Settings) record.Settings { return Drop(s, id) } }

func lose(loss Loss) step {
	return func(s record.Settings) record.Settings { return Lose(s, loss, now) }
}

func restored(id string) step { return lose(Loss{Stores: []string{id}, Since: JustNow}) }

func abandon(survivor string) step {
	return func(s record.Settings) record.Settings { return Abandon(s, survivor, now) }
}

func replace(gone, id string) step {
	return func(s record.Settings) record.Settings { return Replace(s, gone, id, now) }
}

func reserve(worker int) step {
	return func(s record.Settings) record.Settings {
		last := &s.Eras[len(s.Eras)-1]
		r := record.Reservation{Workers: layout.Range{First: worker, Last: worker}, For: fmt.Sprint("grantee ", worker)}
		last.Reservations = append(last.Reservations, r)
		return s
	}
}

func changeLayout(s record.Settings) record.Settings {
	return Announce(s, record.Change{Kind: record.StoppedLayout})
}

// draw writes settings as the comments of the transitions do.
func draw(s record.Settings) string {
	var members []string
	for _, m := range s.Members {
		if m.Behind {
			m.ID += "?"
		}
		members = append(members, m.ID)
	}
	words := []string{fmt.Sprint(members), string(s.Pending.Kind), s.Pending.Store}
	if s.Break.At != 0 {
		words = append(words, fmt.Sprint("break", int64(s.Break.At-now+1)))
	}
	if s.Break.Loss.At != 0 {
		words = append(words, "certain")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestTransitions(t *testing.T) {
	stale := Loss{Stores: []string{"a"}, Since: paired.Revision}
	proof := Loss{Stores: []string{"a"}, Certain: true, Since: alone.Revision}
	for _, c := range []struct {
		name  string
		from  record.Settings
		steps []step
		want  string
	}{
		{"a witness is announced", alone, []step{add("b")}, "[a b?] add b"},
		{"and filled", alone, []step{add("b"), Commit}, "[a b]"},
		{"a drop keeps both until its commit", paired, []step{drop("a")}, "[a b] drop a"},
		{"and then one", paired, []step{drop("a"), Commit}, "[b]"},
		{"a dropped store comes back as the second", paired, []step{drop("a"), Commit, add("a")}, "[b a?] add a"},
		{"a replacement comes second", paired, []step{replace("a", "c")}, "[b c?] add c"},

		{"a witness makes up for a loss", paired, []step{restored("a")}, "[a? b] refill"},
		{"and after the refill for the other's", paired, []step{restored("a"), Commit, restored("b")}, "[a b?] refill"},
		{"but not before it", paired, []step{restored("a"), restored("b")}, "[a? b?] refill break1"},
		{"nor before it is filled", alone, []step{add("b"), restored("a")}, "[a? b?] add b break1"},
		{"nor once it is leaving", paired, []step{drop("b"), restored("a")}, "[a? b] drop b break1"},
		{"the store that leaves may lose writes", paired, []step{drop("b"), restored("b"), Commit}, "[a]"},
		{"a loss replaces a change of layout", paired, []step{changeLayout, restored("b")}, "[a b?] refill"},
		{"a store that was not filled cannot carry a replacement", paired, []step{restored("a"), replace("b", "c")}, "[a? c?] add c break1"},

		{"the only member's loss is a break", alone, []step{restored("a")}, "[a] break1"},
		{"each restore is another", alone, []step{restored("a"), restored("a")}, "[a] break2"},
		{"holders that find one loss make one break", alone, []step{lose(proof), lose(proof)}, "[a] break1 certain"},
		{"proof follows a doubt", alone, []step{restored("a"), lose(proof)}, "[a] break2 certain"},
		{"and outlasts the next", alone, []step{lose(proof), restored("a")}, "[a] break2 certain"},
		{"a former member's loss is nothing", paired, []step{drop("a"), Commit, lose(stale)}, "[b]"},

		{"a forced drop is a break", paired, []step{abandon("b")}, "[b] break1"},
		{"and keeps a sweep that was due", paired, []step{drop("b"), abandon("b")}, "[b] refill break1"},
		{"giving up a dropped store is none", paired, []step{drop("a"), Commit, abandon("b")}, "[b]"},
		{"a break moves with the namespace", alone, []step{restored("a"), add("b"), Commit, drop("a"), Commit}, "[b] break1"},
	} {
		if got := draw(after(c.from, c.steps...)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestALossDuringARefillIsAnnouncedAgainUnlessItIsTheSame(t *testing.T) {
	refilling := after(paired, restored("a"))
	if same := after(refilling, lose(Loss{Stores: []string{"a"}, Since: paired.Revision})); !same.Equal(refilling) {
		t.Errorf("a second report of one loss made %+v", same)
	}
	if again := after(refilling, restored("a")); again.Pending.Revision != refilling.Revision+1 {
		t.Errorf("a second loss made %+v", again)
	}
}

func TestAnEditThatBreaksAnInvariantIsRefused(t *testing.T) {
	raised := after(alone, func(s record.Settings) record.Settings { s.Eras[0].Floor = 5; return s })
	for name, change := range map[string]step{
		"a third member": func(s record.Settings) record.Settings { return Add(Add(s, "b"), "c") },
		"a stranger":     drop("z"),
		"a lower floor":  func(s record.Settings) record.Settings { s.Eras[0].Floor = 4; return s },
	} {
		if got, err := Revise(raised, change(raised.Clone()), "id"); err == nil {
			t.Errorf("%s gave %+v", name, got)
		}
	}
}

func in(id string, s record.Settings) Copy {
	return Copy{Namespace: record.Namespace{Settings: s, Store: id}}
}

func TestResolve(t *testing.T) {
	var (
		none      record.Settings
		next      = after(paired, reserve(1))
		later     = after(next, reserve(2))
		rival     = after(paired, reserve(3), reserve(4), reserve(5))
		editedOld = after(alone, reserve(6), reserve(7), reserve(8))
		dropped   = after(paired, drop("b"), Commit)
		other     = alone.Clone()
		restoredA = in("a", paired)
	)
	other.Identity, restoredA.Restored = "another", true
	for _, c := range []struct {
		name       string
		copies     []Copy
		remembered record.Settings
		problem    Problem
		holds      record.Settings
		lost       []string
	}{
		{"both agree", []Copy{in("b", paired), in("a", paired)}, none, NoProblem, paired, nil},
		{"an edit is half written", []Copy{in("a", next), in("b", paired)}, paired, NoProblem, next, nil},
		{"the second has lost an edit that was seen", []Copy{in("a", next), in("b", paired)}, next, NoProblem, next, []string{"b"}},
		{"the second is two edits behind", []Copy{in("a", later), in("b", paired)}, none, NoProblem, later, []string{"b"}},
		{"the first is behind", []Copy{in("a", paired), in("b", next)}, none, NoProblem, next, []string{"a"}},
		{"the first has edits that never took effect", []Copy{in("a", rival), in("b", next)}, none, NoProblem, next, []string{"a"}},
		{"a lineage has changed", []Copy{restoredA, in("b", paired)}, none, NoProblem, paired, []string{"a"}},
		{"both are behind what was seen", []Copy{in("a", paired), in("b", paired)}, next, NoProblem, next, []string{"a", "b"}},
		{"a member that was known is empty", []Copy{in("a", paired), {KnownAs: "b"}}, paired, NoProblem, paired, []string{"b"}},
		{"the first is back before the join", []Copy{in("a", alone), in("b", paired)}, none, NoProblem, paired, []string{"a"}},
		{"a witness is only given", []Copy{in("a", alone), {}}, none, NoProblem, alone, nil},
		{"a dropped store has not heard", []Copy{in("a", dropped), in("b", paired)}, none, NoProblem, dropped, nil},
		{"the survivor has forgotten the drop", []Copy{in("a", paired), in("b", dropped)}, none, NoProblem, dropped, []string{"a"}},

		{"an empty store is not known", []Copy{in("a", paired), {}}, none, LacksMember, paired, nil},
		{"one member is given", []Copy{in("a", paired)}, none, LacksMember, paired, nil},
		{"only the dropped store is given", []Copy{in("b", dropped)}, none, LacksMember, dropped, nil},
		{"a restored store hides a witness that was seen", []Copy{in("a", alone)}, paired, LacksMember, paired, []string{"a"}},
		{"the first was edited alone", []Copy{in("a", editedOld), in("b", paired)}, none, Diverged, paired, []string{"a"}},
		{"one store under two names", []Copy{in("a", alone), in("a", alone)}, none, OneStoreTwice, none, nil},
		{"two namespaces", []Copy{in("a", alone), in("b", other)}, none, TwoNamespaces, none, nil},
		{"nothing yet", []Copy{{}, {}}, none, NoNamespace, none, nil},
		{"nothing any more", []Copy{{}}, alone, Vanished, none, nil},
		{"another in its place", []Copy{in("a", other)}, alone, Vanished, none, nil},
	} {
		for range 2 { // The order in which a process is given its stores does not matter.
			out := Resolve(c.copies, c.remembered, now)
			var lost []string
			for _, loss := range out.Losses {
				lost = append(lost, loss.Stores...)
			}
			if out.Problem != c.problem || !out.Settings.Equal(c.holds) || !slices.Equal(lost, c.lost) {
				t.Errorf("%s: got problem %d, %+v, and losses in %v", c.name, out.Problem, out.Settings.Version(), lost)
			}
			slices.Reverse(c.copies)
		}
	}
}

func TestAProcessThatSleptThroughManyEditsFindsNoLoss(t *testing.T) {
	s := paired
	for worker := range 2 * maxEdits {
		s = after(s, reserve(worker))
	}
	if out := Resolve([]Copy{in("a", s), in("b", s)}, paired, now); len(s.Edits) != maxEdits || !out.Agreed || out.Losses != nil {
		t.Errorf("with %d edits: %+v", len(s.Edits), out)
	}
}

func TestMergeForbidsAllThatEitherForbids(t *testing.T) {
	era := func(spec string, above int64) step {
		return func(s record.Settings) record.Settings {
			l, _ := layout.Parse(spec)
			s.Eras = append(s.Eras, record.Era{Layout: l, Above: above, Floor: above})
			return s
		}
	}
	kept, other := after(paired, reserve(1)), after(alone, era("wide", 100), reserve(64))
	merged := Merge(kept, other, now)
	reserved := merged.Last().Reservations
	if !merged.Paired() || merged.Break.At != 0 || len(reserved) != 2 || reserved[1].Workers != (layout.Range{First: 4, Last: 7}) {
		t.Errorf("got %+v", merged)
	}
	if !descends(merged, kept) || !descends(merged, other) {
		t.Errorf("its edits are %v", merged.Edits)
	}

	// Twitter's layout has the earlier epoch, and so the higher IDs.
	merged = Merge(after(paired, era("twitter", 50)), other, now)
	twitter, _ := layout.Parse("twitter")
	if last := merged.Last(); last.Layout != twitter || last.Floor < twitter.Highest(twitter.TickAt(now.Add(time.Minute))) || !merged.Break.Open() {
		t.Errorf("two layouts gave %+v", merged)
	}
}
