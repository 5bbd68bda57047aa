package audit

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/text/decode"
)

func finish(t *testing.T, a *Auditor) (Summary, []Duplicate) {
	t.Helper()
	var found []Duplicate
	sum, err := a.Finish(t.Context(), func(d Duplicate) error {
		d.Places = slices.Clone(d.Places)
		found = append(found, d)
		return nil
	})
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
				a := New(Options{Dir: t.TempDir(), RunLen: runLen})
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
						seen[key(id)] = &Duplicate{ID: id}
					}
					d := seen[key(id)]
					if d.Count++; d.Count <= MaxPlaces {
						d.Places = append(d.Places, at)
					}
				}
				var want []Duplicate
				for _, d := range seen {
					if d.Count > 1 {
						want = append(want, *d)
					}
				}
				slices.SortFunc(want, func(a, b Duplicate) int {
					x, y := key(a.ID), key(b.ID)
					return slices.Compare(x[:], y[:])
				})
				sum, got := finish(t, a)
				if wantSum := (Summary{count, int64(len(seen)), int64(len(want))}); sum != wantSum || len(want) == 0 {
					t.Errorf("summary %+v, want %+v", sum, wantSum)
				}
				if !reflect.DeepEqual(got, want) {
					t.Errorf("the %d duplicates differ from the %d expected", len(got), len(want))
				}
			})
		}
	}
}

func TestBatchesSpillCompactlyAndLeaveNoFile(t *testing.T) {
	dir := t.TempDir()
	a := New(Options{Dir: dir, RunLen: 30000})
	defer a.Close()
	ids := make([]firn.ID, 100000)
	for i := range ids {
		ids[i] = 1<<60 + firn.ID(i)
	}
	if err := errors.Join(a.AddBatch(ids, Place{1, 1}), a.AddBatch(ids[70000:70001], Place{2, 9})); err != nil {
		t.Fatal(err)
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 && runtime.GOOS != "windows" {
		t.Errorf("a crash would leave %v behind", files)
	}
	sum, got := finish(t, a)
	want := []Duplicate{{decode.FromInt64(ids[70000]), 2, []Place{{1, 70001}, {2, 9}}}}
	if sum != (Summary{100001, 100000, 1}) || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %+v", sum, got)
	}
	if size := slices.Max(a.narrow.ends); size > 3*sum.IDs {
		t.Errorf("%d IDs took %d bytes", sum.IDs, size)
	}
}

func TestFailures(t *testing.T) {
	a := New(Options{Dir: filepath.Join(t.TempDir(), "absent"), RunLen: 2})
	if err := a.AddBatch([]firn.ID{1, 2, 3}, Place{}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("spilling to an absent directory: %v", err)
	}
	for _, at := range []Place{{-1, 0}, {MaxSources, 0}, {0, -1}, {0, MaxLine + 1}} {
		if a.Add(decode.ID{}, at) == nil || a.AddBatch([]firn.ID{1}, at) == nil {
			t.Errorf("%+v was accepted", at)
		}
	}

	a = New(Options{})
	if err := a.AddBatch([]firn.ID{1, 1}, Place{}); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := a.Finish(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
	stop := errors.New("stop")
	if _, err := a.Finish(t.Context(), func(Duplicate) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("after a failed report: %v", err)
	}
}

// BenchmarkBatches feeds what several saturated generators issue.
func BenchmarkBatches(b *testing.B) {
	a := New(Options{Dir: b.TempDir()})
	defer a.Close()
	ids := make([]firn.ID, 1024)
	for done := 0; done < b.N; done += len(ids) {
		batch := int64(done / len(ids))
		tick, worker, quarter := batch/32, batch%8*97, batch/8%4
		for i := range ids {
			ids[i] = firn.ID(tick<<22 | worker<<12 | quarter<<10 | int64(i))
		}
		if err := a.AddBatch(ids, Place{int(worker), int64(done)}); err != nil {
			b.Fatal(err)
		}
	}
	if _, err := a.Finish(b.Context(), func(d Duplicate) error { return fmt.Errorf("duplicate %v", d.ID) }); err != nil {
		b.Fatal(err)
	}
}
