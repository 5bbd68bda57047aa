package numfmt

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

type vector struct {
	Spec
	At                       time.Time
	Date, Scope, Text, Error string
	DateKey                  string `json:"date_key"`
	N                        int64  `json:"n,string"`
}

type vectors struct {
	Numbers    []vector
	BadFormats []vector `json:"bad_formats"`
	BadCalls   []vector `json:"bad_calls"`
}

func load(t *testing.T) vectors {
	t.Helper()
	data, err := os.ReadFile("testdata/vectors.json")
	if err != nil {
		t.Fatal(err)
	}
	var all vectors
	if err := json.Unmarshal(data, &all); err != nil {
		t.Fatal(err)
	}
	if len(all.Numbers) == 0 || len(all.BadFormats) == 0 || len(all.BadCalls) == 0 {
		t.Fatal("a list of vectors is empty")
	}
	return all
}

func (v vector) series(t *testing.T) (*Format, Series, error) {
	t.Helper()
	f, err := Parse(v.Spec)
	if err != nil {
		t.Fatal(err)
	}
	date := f.Day(v.At)
	if v.Date != "" {
		if date, err = ParseDay(v.Date); err != nil {
			t.Fatal(err)
		}
	}
	s, err := f.Series(date, v.Scope)
	return f, s, err
}

func TestNumbersAreSpeltAndReadBack(t *testing.T) {
	for _, v := range load(t).Numbers {
		f, s, err := v.series(t)
		if err != nil || s != (Series{v.DateKey, v.Scope}) {
			t.Fatalf("%s: series %+v, %v", v.Text, s, err)
		}
		if got := f.Render(s, v.N); got != v.Text {
			t.Errorf("got %s, want %s", got, v.Text)
		}
		if back, n, ok := f.Reader().Read(v.Text); !ok || back != s || n != v.N {
			t.Errorf("%s was read as %+v, %d, %v", v.Text, back, n, ok)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	all := load(t)
	for _, v := range all.BadFormats {
		if _, err := Parse(v.Spec); err == nil || !strings.Contains(err.Error(), v.Error) {
			t.Errorf("%+v: got %v, want %q", v.Spec, err, v.Error)
		}
	}
	for _, v := range all.BadCalls {
		if _, _, err := v.series(t); err == nil || !strings.Contains(err.Error(), v.Error) {
			t.Errorf("%s with %q: got %v, want %q", v.Pattern, v.Scope, err, v.Error)
		}
	}
}

func TestTextOfAnotherFormatIsNotRead(t *testing.T) {
	f, err := Parse(Spec{Pattern: "A.{YY}-{N:3}"})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"", "Ax26-001", "A.2026-001", "A.26-", "A.26-001\n", "A.26-9223372036854775808"} {
		if s, n, ok := f.Reader().Read(text); ok {
			t.Errorf("%q was read as %+v, %d", text, s, n)
		}
	}
}

// words returns every sequence of 1 to n pieces.
func words(pieces []string, n int) []string {
	if n == 0 {
		return nil
	}
	all := append([]string(nil), pieces...)
	for _, rest := range words(pieces, n-1) {
		for _, first := range pieces {
			all = append(all, first+rest)
		}
	}
	return all
}

// A text that reads back as what it was made from cannot also stand for another number.
func TestNoAcceptedFormatSpellsTwoNumbersAlike(t *testing.T) {
	accepted := 0
	for _, pattern := range words([]string{"{N}", "{N:2}", "{scope}", "{YY}", "-", "1"}, 4) {
		f, err := Parse(Spec{Pattern: pattern})
		if err != nil || !f.HasScope() {
			continue
		}
		accepted++
		reader := f.Reader()
		for _, scope := range words([]string{"1", "-"}, 4) {
			s, err := f.Series(time.Date(2011, 1, 1, 0, 0, 0, 0, time.UTC), scope)
			if err != nil {
				t.Fatal(err)
			}
			for _, n := range []int64{1, 11, 111} {
				if back, m, _ := reader.Read(f.Render(s, n)); back != s || m != n {
					t.Fatalf("%s: %+v and %d are spelt as %+v and %d are", pattern, s, n, back, m)
				}
			}
		}
	}
	if accepted < 40 {
		t.Errorf("only %d formats were accepted", accepted)
	}
}

// Keys are stored, so a change here would start their series again.
func TestKeysNeverChange(t *testing.T) {
	for series, want := range map[Series]string{
		{}:                               "all",
		{Date: "20261229"}:               "20261229",
		{Scope: "acme_1-2"}:              "acme_1-2",
		{Date: "26", Scope: "Aé@:"}:      "26:@a.c3.a9.40.3a",
		{Scope: strings.Repeat("A", 69)}: "..fbcfbc2ca3743a79eaad3ac6ee0f0231ba20c9c635d396e32bc47ec49a222f26",
	} {
		if got := series.Key(); got != want {
			t.Errorf("%+v has the key %s, want %s", series, got, want)
		}
	}
}
