package ulid

import (
	"bytes"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log/slog"
	"strings"
	"testing"
)

const sample = "01ARZ3NDEKTSV4RRFFQ69G5FAV"

func mustParse(t *testing.T, s string) ULID {
	t.Helper()
	u, err := Parse(s)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestKnownValues(t *testing.T) {
	u := mustParse(t, sample)
	if hex.EncodeToString(u[:]) != "01563e3ab5d3d6764c61efb99302bd5b" || u.Time().UnixMilli() != 1469922850259 {
		t.Errorf("bytes %x, time %v", u[:], u.Time())
	}
	largest := mustParse(t, "7ZZZZZZZZZZZZZZZZZZZZZZZZZ")
	if !bytes.Equal(largest[:], bytes.Repeat([]byte{0xff}, 16)) || largest.Time().UnixMilli() != 1<<48-1 {
		t.Errorf("the largest has bytes %x, time %v", largest[:], largest.Time())
	}
}

func TestJSON(t *testing.T) {
	type row struct {
		ID     ULID
		Stored Binary
		ByID   map[ULID]int
		Absent ULID `json:",omitzero"`
	}
	u := mustParse(t, sample)
	want := strings.ReplaceAll(`{"ID":"@","Stored":"@","ByID":{"@":1}}`, "@", sample)
	if got, err := json.Marshal(row{ID: u, Stored: Binary(u), ByID: map[ULID]int{u: 1}}); err != nil || string(got) != want {
		t.Errorf("Marshal = %s, %v", got, err)
	}
	var back row
	if err := json.Unmarshal([]byte(want), &back); err != nil || back.ID != u || back.Stored != Binary(u) || back.ByID[u] != 1 {
		t.Errorf("Unmarshal = %v, %v", back, err)
	}
	for _, bad := range []string{`""`, `7`, `"x"`, `[1]`} {
		if err := json.Unmarshal([]byte(bad), &back.ID); err == nil || back.ID != u {
			t.Errorf("%s gave %v, %v", bad, back.ID, err)
		}
	}
}

func TestFlagAndLog(t *testing.T) {
	var u ULID
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Var(&u, "id", "")
	if err := flags.Parse([]string{"-id", sample}); err != nil || flags.Parse([]string{"-id", "x"}) == nil {
		t.Fatalf("the good flag gave %v, or the bad one passed", err)
	}
	var log strings.Builder
	slog.New(slog.NewTextHandler(&log, nil)).Info("", "id", u, "stored", Binary(u))
	if !strings.HasSuffix(log.String(), "id="+sample+" stored="+Binary(u).String()+"\n") {
		t.Errorf("logged %s", &log)
	}
}

func TestSQLAndBinary(t *testing.T) {
	u := mustParse(t, sample)
	if v, err := u.Value(); v != sample || err != nil {
		t.Errorf("Value = %v, %v", v, err)
	}
	if v, err := Binary(u).Value(); err != nil || !bytes.Equal(v.([]byte), u[:]) {
		t.Errorf("Binary's Value = %v, %v", v, err)
	}
	raw, _ := u.MarshalBinary()
	appended, _ := u.AppendBinary([]byte{1})
	for _, src := range []any{sample, strings.ToLower(sample), "01563e3a-b5d3-d676-4c61-efb99302bd5b", []byte(sample), raw, appended[1:]} {
		var got Binary
		if err := got.Scan(src); err != nil || ULID(got) != u {
			t.Errorf("Scan(%v) = %v, %v", src, got, err)
		}
	}
	for _, src := range []any{nil, "", []byte{}, raw[:15], appended, "sixteen letters!", int64(1)} {
		got := u
		if err := got.Scan(src); !errors.Is(err, ErrInvalid) || got != u {
			t.Errorf("Scan(%v) = %v, %v", src, got, err)
		}
	}
	if err := u.UnmarshalBinary(appended); !errors.Is(err, ErrInvalid) {
		t.Errorf("17 bytes: %v", err)
	}
	var null sql.Null[ULID]
	if err := null.Scan(nil); err != nil || null.Valid {
		t.Errorf("NULL = %v, %v", null, err)
	}
	if err := null.Scan(raw); err != nil || null.V != u {
		t.Errorf("not NULL = %v, %v", null, err)
	}
}
