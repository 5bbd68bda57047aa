package pgurl

import (
	"slices"
	"testing"

	"github.com/firnid/firn/internal/backend/storeconf"
)

// Another port than psql's may be another database, and so another ID space.
func TestPortIsChosenAsByLibpq(t *testing.T) {
	t.Setenv("PGSERVICE", "")
	for _, c := range []struct {
		variable, rest string
		want           []uint16
	}{
		{"", "a/db?", []uint16{5432}},
		{"6000", "a/db?", []uint16{6000}},
		{"6000", "[::1]/db?", []uint16{6000}},
		{"6000", "a:5432/db?", []uint16{5432}},
		{"6000", "a/db?port=7000", []uint16{7000}},
		{"", "a,b/db?", []uint16{5432, 5432}},
		{"6000", "a,b:7000/db?", []uint16{5432, 7000}},
	} {
		t.Setenv("PGPORT", c.variable)
		u, err := storeconf.Parse("postgres://u@"+c.rest+"&sslmode=disable", "postgres")
		if err != nil {
			t.Fatal(err)
		}
		config, _, err := configure(u)
		if err != nil {
			t.Fatal(err)
		}
		got := []uint16{config.Port}
		for _, f := range config.Fallbacks {
			got = append(got, f.Port)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("PGPORT=%s and %s give ports %v, want %v", c.variable, c.rest, got, c.want)
		}
	}
}

func TestOddCharactersReachPgx(t *testing.T) {
	u, err := storeconf.Parse("postgres://a+b%20c%40d@h/e%2Ff%3F?options=-c%20x%3D'y+z'&pool_min_conns=1", "postgres")
	if err != nil {
		t.Fatal(err)
	}
	config, _, err := configure(u)
	if err != nil {
		t.Fatal(err)
	}
	got := []string{config.User, config.Database, config.RuntimeParams["options"], config.RuntimeParams["pool_min_conns"]}
	if want := []string{"a+b c@d", "e/f?", "-c x='y+z'", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
