package ulid

import (
	"errors"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

var standardForm = regexp.MustCompile(`^[0-9A-HJKMNP-TV-Za-hjkmnp-tv-z]{26}$`)

// parseSlowly is the obvious parser, which checks the fast one.
func parseSlowly(s string) (u ULID, ok bool) {
	if !standardForm.MatchString(s) {
		return u, false
	}
	n := new(big.Int)
	for _, r := range strings.ToUpper(s) {
		n.Lsh(n, 5).Add(n, big.NewInt(int64(strings.IndexRune(alphabet, r))))
	}
	if n.BitLen() > 128 {
		return u, false
	}
	n.FillBytes(u[:])
	return u, true
}

func checkParse(t *testing.T, s string) {
	want, ok := parseSlowly(s)
	got, err := Parse(s)
	var fromBytes ULID
	bytesErr := fromBytes.UnmarshalText([]byte(s))
	if got != want || fromBytes != want || (err == nil) != ok || (bytesErr == nil) != ok {
		t.Fatalf("%q: Parse = %v, %v and UnmarshalText = %v, %v; want %v, %v", s, got, err, fromBytes, bytesErr, want, ok)
	}
	if !ok && (!errors.Is(err, ErrInvalid) || len(err.Error()) > 600) {
		t.Fatalf("%q: error %v", s, err)
	}
}

func TestEveryByteInEveryPlace(t *testing.T) {
	for c := range 256 {
		b := string([]byte{byte(c)})
		for i := range len(sample) {
			checkParse(t, sample[:i]+b+sample[i+1:])
		}
		checkParse(t, b+sample)
		checkParse(t, sample+b)
	}
}

func TestTextRoundTripsAndSortsAsBytesDo(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	var last ULID
	for range 5000 {
		var u ULID
		_, _ = random.Read(u[:])
		want := u.String()
		appended, _ := u.AppendText([]byte("id="))
		if back, _ := parseSlowly(want); back != u || want != strings.ToUpper(want) || string(appended) != "id="+want {
			t.Fatalf("%x: String = %s, AppendText = %s", u[:], want, appended)
		}
		checkParse(t, want)
		checkParse(t, strings.ToLower(want))
		if u.Compare(last) != strings.Compare(want, last.String()) {
			t.Fatalf("%v and %v sort differently as text", u, last)
		}
		last = u
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                           "has 0 bytes",
		"{" + sample + "}":           "has 28 bytes",
		strings.Repeat("0", 1<<20):   "has 1048576 bytes",
		"01ARZ3NDEKTSV4RRFFQ69G5FAU": "character 26 is 'U'",
		"80000000000000000000000000": "overflows 128 bits",
	} {
		checkParse(t, text)
		if _, err := Parse(text); !strings.Contains(err.Error(), cause) {
			t.Errorf("error %q lacks %q", err, cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("80000000000000000000000000")
	f.Fuzz(checkParse)
}
