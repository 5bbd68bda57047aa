package publicid_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/publicid"
)

type vectors struct {
	Keys []struct {
		Number int
		Secret string
	}
	Valid []struct {
		Key            int
		Prefix, Public string
		ID             firn.ID
	}
	Invalid []struct{ Prefix, Public, Why string }
}

func loadVectors(tb testing.TB) vectors {
	tb.Helper()
	var v vectors
	data, err := os.ReadFile("testdata/vectors.json")
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil || len(v.Valid) == 0 || len(v.Invalid) == 0 {
		tb.Fatalf("vectors: %v", err)
	}
	return v
}

// codec has all the keys of the vectors, and encodes with the given one.
func (v vectors) codec(tb testing.TB, prefix string, first int) *publicid.Codec {
	tb.Helper()
	var text string
	for _, k := range v.Keys {
		if line := fmt.Sprintf("%d:%s\n", k.Number, k.Secret); k.Number == first {
			text = line + text
		} else {
			text += line
		}
	}
	keys, err := publicid.ParseKeys(text)
	if err != nil {
		tb.Fatal(err)
	}
	c, err := publicid.New(prefix, keys)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

func TestVectors(t *testing.T) {
	v := loadVectors(t)
	page, err := os.ReadFile("../docs/public-ids.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range v.Valid {
		if got, err := v.codec(t, c.Prefix, c.Key).Encode(c.ID); got != c.Public || err != nil {
			t.Errorf("Encode(%v) = %s, %v; want %s", c.ID, got, err, c.Public)
		}
		for _, rotated := range v.Keys {
			if got, err := v.codec(t, c.Prefix+"_", rotated.Number).Decode(c.Public); got != c.ID || err != nil {
				t.Errorf("Decode(%s) = %v, %v; want %v", c.Public, got, err, c.ID)
			}
		}
		if got, err := publicid.Prefix(c.Public); got != c.Prefix || err != nil {
			t.Errorf("Prefix(%s) = %s, %v", c.Public, got, err)
		}
		if row := fmt.Sprintf("| %d | `%s` | %v | `%s` |", c.Key, c.Prefix, c.ID, c.Public); !strings.Contains(string(page), row) {
			t.Errorf("the docs lack %s", row)
		}
	}
	for _, c := range v.Invalid {
		_, err := v.codec(t, c.Prefix, 1).Decode(c.Public)
		if !errors.Is(err, publicid.ErrInvalid) ||
			errors.Is(err, publicid.ErrUnknownKey) != (c.Why == "unknown key") ||
			errors.Is(err, publicid.ErrPrefix) != (c.Why == "prefix of another type") {
			t.Errorf("%s: %v", c.Why, err)
		}
	}
}

func TestEveryChangeOfOneByteIsRefused(t *testing.T) {
	v := loadVectors(t)
	c, good := v.codec(t, "ord", 1), v.Valid[2].Public
	for code := range 256 {
		b := string([]byte{byte(code)})
		changed := []string{b + good, good + b}
		for i := range len(good) {
			changed = append(changed, good[:i]+b+good[i+1:], good[:i], good[i+1:])
		}
		for _, s := range changed {
			if id, err := c.Decode(s); s != good && !errors.Is(err, publicid.ErrInvalid) {
				t.Fatalf("Decode(%q) = %v, %v", s, id, err)
			}
		}
	}
	if _, err := c.Decode(strings.Repeat(good, 1<<15)); err == nil || len(err.Error()) > 200 {
		t.Errorf("a huge input gave %.300v", err)
	}
}

func TestRoundTripsHideTheOrder(t *testing.T) {
	c := loadVectors(t).codec(t, "ord", 2)
	random := rand.New(rand.NewPCG(1, 2))
	const n = 4000
	rising := 0
	for range n {
		id := firn.ID(random.Int64() >> (1 + random.IntN(62)))
		s, _ := c.Encode(id)
		if back, err := c.Decode(s); back != id || err != nil {
			t.Fatalf("%v became %s and then %v, %v", id, s, back, err)
		}
		if next, _ := c.Append([]byte("X"), id+1); string(next) > "X"+s {
			rising++
		}
	}
	if rising < n*45/100 || rising > n*55/100 {
		t.Errorf("the next ID sorted later %d times in %d", rising, n)
	}
}

func TestMisuseIsAnError(t *testing.T) {
	keys, _ := publicid.ParseKeys(goodKey)
	for _, prefix := range []string{"", "_", "Ord", "1st", "_ord", "ord__", "o-d", "ö", "ord ", strings.Repeat("a", 33)} {
		if _, err := publicid.New(prefix, keys); err == nil {
			t.Errorf("prefix %q passed", prefix)
		}
	}
	if _, err := publicid.New("ord", publicid.Keys{}); !errors.Is(err, publicid.ErrBadKey) {
		t.Errorf("no keys: %v", err)
	}
	v := loadVectors(t)
	if s, err := v.codec(t, strings.Repeat("a", 32), 1).Encode(-1); s != "" || err == nil {
		t.Errorf("a negative ID gave %q, %v", s, err)
	}
	for _, c := range []*publicid.Codec{nil, {}} {
		_, encodeErr := c.Encode(1)
		if _, err := c.Decode(v.Valid[0].Public); err == nil || encodeErr == nil {
			t.Errorf("%v: Encode gave %v and Decode %v", c, encodeErr, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	v := loadVectors(f)
	f.Add(v.Valid[1].Public)
	for _, c := range v.Invalid {
		f.Add(c.Public)
	}
	keys, _ := publicid.ParseKeys(goodKey)
	c, _ := publicid.New("ord", keys)
	f.Fuzz(func(t *testing.T, s string) {
		id, err := c.Decode(s)
		if again, _ := c.Encode(id); err == nil && again != s || err != nil && !errors.Is(err, publicid.ErrInvalid) {
			t.Fatalf("Decode(%q) = %v, %v, which encodes as %s", s, id, err, again)
		}
	})
}
