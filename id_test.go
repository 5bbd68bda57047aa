package firn_test

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"encoding/json"
	"flag"
	"log/slog"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/firnid/firn"
)

// sampleIDs covers every length of both text forms.
func sampleIDs() []firn.ID {
	ids, rng := []firn.ID{0, math.MaxInt64}, rand.New(rand.NewPCG(3, 4))
	for power := firn.ID(1); power < 1e18; power *= 10 {
		ids = append(ids, power, 10*power-1, 10*power)
	}
	for range 20_000 {
		ids = append(ids, firn.ID(rng.Int64()>>rng.IntN(63)))
	}
	return ids
}

func TestTextFormsRoundTripAndSort(t *testing.T) {
	var previous firn.ID
	for _, id := range sampleIDs() {
		decimal, base32 := id.String(), id.Base32()
		if decimal != strconv.FormatInt(int64(id), 10) || string(must(id.AppendText([]byte("x")))) != "x"+decimal || string(id.AppendBase32([]byte("x"))) != "x"+base32 {
			t.Fatalf("%d is written %s and %s", int64(id), decimal, base32)
		}
		if must(firn.ParseID(decimal)) != id || must(firn.ParseBase32(base32)) != id || must(firn.ParseBase32(strings.ToLower(base32))) != id {
			t.Fatalf("%s or %s is read as another ID", decimal, base32)
		}
		if cmp.Compare(id, previous) != strings.Compare(base32, previous.Base32()) {
			t.Fatalf("%s and %s sort unlike their IDs", base32, previous.Base32())
		}
		previous = id
	}
	for id, want := range map[firn.ID]string{0: "0000000000000", 1023: "00000000000ZZ", math.MaxInt64: "7ZZZZZZZZZZZZ"} {
		if id.Base32() != want {
			t.Errorf("%d is %s, want %s", id, id.Base32(), want)
		}
	}
}

func TestParsersNameTheCause(t *testing.T) {
	for text, word := range map[string]string{
		"": "empty", "-1": "negative", "+1": "not a digit", "0x1f": "not a digit", "١": "not a digit",
		"1.0": "fraction", "1.54182E+18": "lost digits", "1e3": "exponent", "007": "leading zeros",
		"9223372036854775808": "largest", "18446744073709551617": "largest", strings.Repeat("9", 1<<20): "largest",
	} {
		_, err := firn.ParseID(text)
		if wantError(t, err, firn.ErrInvalidID, word); len(err.Error()) > 200 {
			t.Errorf("the error has %d bytes", len(err.Error()))
		}
	}
	for text, word := range map[string]string{"": "not 13", "00000000000000": "not 13", "8000000000000": "largest", "00000000000O0": "character 12", "000000000000_": "character 13"} {
		_, err := firn.ParseBase32(text)
		wantError(t, err, firn.ErrInvalidID, word)
	}
}

// FuzzParseID checks both parsers against slow, obvious ones.
func FuzzParseID(f *testing.F) {
	for _, text := range []string{"0", "00", "-0", "1_0", "9223372036854775807", "9223372036854775808", " 1", "1\n", "7ZZZZZZZZZZZZ", "0abcdefghjkmn", "0ILOUILOUILOU"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		valid := err == nil && want >= 0 && strconv.FormatInt(want, 10) == text
		if got, err := firn.ParseID(text); (err == nil) != valid || valid && int64(got) != want {
			t.Errorf("ParseID(%q) = %d, %v", text, got, err)
		}

		n, valid := new(big.Int), len(text) == 13
		for _, c := range []byte(text) {
			digit := max(strings.IndexByte("0123456789ABCDEFGHJKMNPQRSTVWXYZ", c), strings.IndexByte("0123456789abcdefghjkmnpqrstvwxyz", c))
			valid = valid && digit >= 0
			n.Add(n.Lsh(n, 5), big.NewInt(int64(digit)))
		}
		valid = valid && n.IsInt64()
		if got, err := firn.ParseBase32(text); (err == nil) != valid || valid && int64(got) != n.Int64() {
			t.Errorf("ParseBase32(%q) = %d, %v", text, got, err)
		}
	})
}

func TestJSON(t *testing.T) {
	const id, text = firn.ID(9007199254740993), `{"9007199254740993":"9007199254740993"}`
	if got := must(json.Marshal(map[firn.ID]firn.ID{id: id})); string(got) != text {
		t.Errorf("got %s", got)
	}
	for _, input := range []string{text, `{"9007199254740993": 9007199254740993}`} {
		var got map[firn.ID]firn.ID
		if must(0, json.Unmarshal([]byte(input), &got)); got[id] != id {
			t.Errorf("%s gave %v", input, got)
		}
	}
	for _, input := range []string{`1.0`, `1e3`, `-1`, `"-1"`, `""`, `" 1"`, `true`, `[1]`, `9223372036854775808`, `null`} {
		got := id
		if err := json.Unmarshal([]byte(input), &got); (err == nil) != (input == "null") || got != id {
			t.Errorf("%s gave %d, %v", input, got, err)
		}
	}
	_, err := json.Marshal(firn.ID(-1))
	wantError(t, err, nil, "negative")
}

func TestSQL(t *testing.T) {
	for _, src := range []any{int64(42), uint64(42), "42", []byte("42"), "42   ", []byte("42  "), []byte("42\x00\x00")} {
		var id firn.ID
		if must(0, id.Scan(src)); must(id.Value()) != int64(42) {
			t.Errorf("%T gave %d", src, id)
		}
	}
	for src, word := range map[any]string{nil: "sql.Null", 42.0: "float64", int64(-1): "negative", uint64(1 << 63): "largest", "4 2": "not a digit"} {
		wantError(t, new(firn.ID).Scan(src), nil, word)
	}
}

func TestFlagAndLogValue(t *testing.T) {
	var id firn.ID
	var log bytes.Buffer
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.Var(&id, "id", "")
	must(0, flags.Parse([]string{"-id", "9007199254740993"}))
	if slog.New(slog.NewJSONHandler(&log, nil)).Info("", "id", id); !strings.Contains(log.String(), `"id":"9007199254740993"`) {
		t.Errorf("logged %s", &log)
	}
}

func TestAppendingAndParsingDoNotAllocate(t *testing.T) {
	id, buf := firn.ID(1541815603606036480), make([]byte, 0, 64)
	if allocs := testing.AllocsPerRun(100, func() {
		must(0, id.UnmarshalText(must(id.AppendText(buf))))
		id.AppendBase32(buf)
	}); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

// A MarshalBinary method would suit go-redis, and change what gob and msgpack
// users have stored.
func TestGobStoresAnInteger(t *testing.T) {
	var stored bytes.Buffer
	var id firn.ID
	must(0, gob.NewEncoder(&stored).Encode(int64(42)))
	if must(0, gob.NewDecoder(&stored).Decode(&id)); id != 42 {
		t.Errorf("read %d", id)
	}
	var n int64
	must(0, gob.NewEncoder(&stored).Encode(id))
	if must(0, gob.NewDecoder(&stored).Decode(&n)); n != 42 {
		t.Errorf("wrote %d", n)
	}
}
