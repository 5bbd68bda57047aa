package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/firnid/firn/internal/text/decode"
)

func finish(t *testing.T, a *Auditor) (Summary, []Duplicate) {
	t.Helper()
	var found []Duplicate
	sum, err := a.Finish(t.Context(), Report{Duplicate: func(d Duplicate) error {
		d.Places = slices.Clone(d.Places)
		found = append(found, d)
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	return sum, found
}

// TestAgainstMap checks the sort and the merge against the obvious method.
func TestAgainstMap(t *testing.T) {
	shapes := map[string]func(r *rand.Rand, i int) decode.ID{
		"dense":   func(r *rand.Rand, _ int) decode.ID { return decode.ID{Hi: r.Uint64N(4000)} },
		"rising":  func(r *rand.Rand, i int) decode.ID { return decode.ID{Hi: uint64(i+r.IntN(2)) << 22} },
		"falling": func(_ *rand.Rand, i int) decode.ID { return decode.ID{Hi: uint64(1<<62 - int64(i)*9/10)} },
		"same":    func(*rand.Rand, int) decode.ID { return decode.ID{} },
		"sparse":  func(r *rand.Rand, _ int) decode.ID { return decode.ID{Hi: r.Uint64N(50000) * 0x9e3779b97f4a7c15 >> 1} },
		"mixed": func(r *rand.Rand, _ int) decode.ID {
			id := decode.ID{Hi: -r.Uint64N(4), Lo: r.Uint64N(500) * 0x9e3779b97f4a7c15, Form: decode.Form(r.IntN(3))}
			if id.Form == decode.Int64 {
				id.Hi, id.Lo = r.Uint64N(4), 0
			}
			return id
		},
	}
	for name, shape := range shapes {
		for _, runLen := range []int{7, 1000, 2500, 0} {
			t.Run(fmt.Sprint(name, "/", runLen), func(t *testing.T) {
				const count = 5000
				a := New(t.TempDir(), runLen)
				defer a.Close()
				key := func(id decode.ID) [3]uint64 { return [3]uint64{uint64(min(id.Form, 1)), id.Hi, id.Lo} }
				seen := map[[3]uint64]*Duplicate{}
				random := rand.New(rand.NewPCG(3, 4))
				for i := range count {
					id, at := shape(random, i), Place{Source: random.IntN(MaxSources), Line: random.Int64N(MaxLine + 1)}
					if err := a.Add(id, at); err != nil {
						t.Fatal(err)
					}
					if seen[key(id)] == nil {
						seen[key(id)] = &Duplicate{Text: id.String()}
					}
					d := seen[key(id)]
					if d.Count++; d.Count <= MaxPlaces {
						d.Places = append(d.Places, at)
					}
				}
				var want []Duplicate
				for _, k := range slices.SortedFunc(maps.Keys(seen), func(a, b [3]uint64) int { return slices.Compare(a[:], b[:]) }) {
					if seen[k].Count > 1 {
						want = append(want, *seen[k])
					}
				}
				sum, got := finish(t, a)
				if wantSum := (Summary{IDs: count, Distinct: int64(len(seen)), Duplicated: int64(len(want))}); sum != wantSum || len(want) == 0 {
					t.Errorf("summary %+v, want %+v", sum, wantSum)
				}
				if !reflect.DeepEqual(got, want) {
					t.Errorf("the %d duplicates differ from the %d expected", len(got), len(want))
				}
			})
		}
	}
}

// TestGapsAgainstASet draws numbers of several series, and compares what is missing with the obvious method.
func TestGapsAgainstASet(t *testing.T) {
	a := New(t.TempDir(), 100)
	defer a.Close()
	random := rand.New(rand.NewPCG(5, 6))
	present := map[string]bool{}
	for range 1500 {
		text := fmt.Sprintf("INV/m%d/%03d", random.IntN(5), random.IntN(300))
		present[text] = true
		if err := a.AddNumber(Infer([]byte(text)), Place{}); err != nil {
			t.Fatal(err)
		}
	}
	var got, want []string
	for _, s := range a.Series() {
		for n := s.Lowest; n <= s.Highest; n++ {
			if !present[s.Spell(n)] {
				want = append(want, s.Spell(n))
			}
		}
	}
	sum, err := a.Finish(t.Context(), Report{Duplicate: func(Duplicate) error { return nil }, Gap: func(g Gap) error {
		first := Infer([]byte(g.First))
		for i := range g.Count {
			got = append(got, fmt.Sprintf("%s%03d", first.key.Scope, first.n+i))
		}
		if last := got[len(got)-1]; last != g.Last {
			t.Errorf("%+v ends at %s", g, last)
		}
		return nil
	}})
	if err != nil || len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %d missing numbers and %v, want %d", len(got), err, len(want))
	}
	if sum.Missing != uint64(len(want)) || sum.Distinct != int64(len(present)) {
		t.Errorf("the summary is %+v", sum)
	}
}

func TestWhatPassesForAFormattedNumber(t *testing.T) {
	for text, want := range map[string]string{
		"ORD-20261229-0042": "ORD-20261229-", "acme-1": "acme-", "2026/17": "2026/", "INV0042": "INV", "#1001": "#",
		"RÉF_0042": "RÉF_", "2026-12-0042": "2026-12-",
		"id2": "", "12x345": "", "x129791953081090705": "", "2026-12-29": "", "order 17": "", "id=2026": "", "R\xc9F-1": "",
	} {
		var got string
		if n := Infer([]byte(text)); n != nil {
			got = n.key.Scope
		}
		if got != want {
			t.Errorf("%q is of the series %q, want %q", text, got, want)
		}
	}
}

func TestFailures(t *testing.T) {
	a := New(filepath.Join(t.TempDir(), "absent"), 1)
	if err := errors.Join(a.Add(decode.ID{}, Place{}), a.Add(decode.ID{}, Place{})); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("spilling to an absent directory: %v", err)
	}
	a = New("", 0)
	for _, at := range []Place{{-1, 0}, {MaxSources, 0}, {0, -1}, {0, MaxLine + 1}} {
		if a.Add(decode.ID{}, at) == nil {
			t.Errorf("%+v was accepted", at)
		}
	}
	if err := errors.Join(a.Add(decode.ID{}, Place{}), a.Add(decode.ID{}, Place{})); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := a.Finish(ctx, Report{}); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
	stop := errors.New("stop")
	if _, err := a.Finish(t.Context(), Report{Duplicate: func(Duplicate) error { return stop }}); !errors.Is(err, stop) {
		t.Errorf("after a failed report: %v", err)
	}
}
