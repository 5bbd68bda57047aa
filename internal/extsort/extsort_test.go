package extsort

import (
	"cmp"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
)

func TestOrderIsThatOfAStableSort(t *testing.T) {
	for _, runLen := range []int{7, 1000, 0} {
		random := rand.New(rand.NewPCG(1, 2))
		s := Sorter{Dir: t.TempDir(), RunLen: runLen}
		want := make([]Entry, 5000)
		for i := range want {
			// The first runs have no low halves, and the later ones do.
			want[i] = Entry{Hi: -random.Uint64N(300), Lo: random.Uint64N(uint64(i/2000 + 1)), Value: random.Uint64()}
			if err := s.Add(want[i]); err != nil {
				t.Fatal(err)
			}
		}
		slices.SortStableFunc(want, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Hi, b.Hi), cmp.Compare(a.Lo, b.Lo)) })
		var got []Entry
		err := s.Each(t.Context(), func(batch []Entry) error {
			got = append(got, batch...)
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("runs of %d: the order differs, or %v", runLen, err)
		}
		s.Close()
	}
}

func TestRunsAreCompactAndLeaveNoFile(t *testing.T) {
	s := Sorter{Dir: t.TempDir(), RunLen: 30000}
	defer s.Close()
	for i := range uint64(90001) {
		if err := s.Add(Entry{Hi: 1<<60 + i, Value: i}); err != nil {
			t.Fatal(err)
		}
	}
	if files, _ := os.ReadDir(s.Dir); len(files) > 0 && runtime.GOOS != "windows" {
		t.Errorf("a crash would leave %v behind", files)
	}
	if size := s.runs[2].end; size > 2*90100 {
		t.Errorf("90,000 IDs took %d bytes", size)
	}
}
