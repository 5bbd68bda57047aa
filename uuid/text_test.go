package uuid

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

var standardForm = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// parseSlowly is the obvious parser, which checks the fast one.
func parseSlowly(s string) (UUID, bool) {
	if !standardForm.MatchString(s) {
		return UUID{}, false
	}
	raw, _ := hex.DecodeString(strings.ReplaceAll(s, "-", ""))
	return UUID(raw), true
}

func checkParse(t *testing.T, s string) {
	want, ok := parseSlowly(s)
	got, err := Parse(s)
	var fromBytes UUID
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
	var last UUID
	for range 5000 {
		var u UUID
		_, _ = random.Read(u[:])
		want := fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
		appended, _ := u.AppendText([]byte("id="))
		if u.String() != want || string(appended) != "id="+want {
			t.Fatalf("String = %s, AppendText = %s; want %s", u, appended, want)
		}
		checkParse(t, want)
		checkParse(t, strings.ToUpper(want))
		if u.Compare(last) != strings.Compare(want, last.String()) {
			t.Fatalf("%v and %v sort differently as text", u, last)
		}
		last = u
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                     "has 0 bytes",
		"{" + sample + "}":                     "has 38 bytes",
		strings.Repeat("0", 1<<20):             "has 1048576 bytes",
		"017f22e2_79b0-7cc3-98c4-dc0c0c07398f": "character 9 is '_', not a hyphen",
		"017f22e2-79b0-7cc3-98c4-dc0c0c07398g": "character 36 is 'g', not a hexadecimal digit",
	} {
		checkParse(t, text)
		if _, err := Parse(text); !strings.Contains(err.Error(), cause) {
			t.Errorf("error %q lacks %q", err, cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("urn:uuid:" + sample)
	f.Fuzz(checkParse)
}
