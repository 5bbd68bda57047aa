package uuid

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"
)

const sample = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"

func mustParse(t *testing.T, s string) UUID {
	t.Helper()
	u, err := Parse(s)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestVersionAndTime(t *testing.T) {
	// The first four are from RFC 9562, appendix A.
	for _, c := range []struct {
		text    string
		version int
		time    string
	}{
		{"C232AB00-9414-11EC-B3C8-9F6BDECED846", 1, "2022-02-22T19:22:22Z"},
		{"1EC9414C-232A-6B00-B3C8-9F6BDECED846", 6, "2022-02-22T19:22:22Z"},
		{sample, 7, "2022-02-22T19:22:22Z"},
		{"919108f7-52d1-4320-9bac-f847db4148a8", 4, ""},
		{"00000001-0000-1000-8000-000000000000", 1, "1582-10-15T00:00:00.0000001Z"},
		{"ffffffff-ffff-6fff-bfff-ffffffffffff", 6, "5236-03-31T21:21:00.6846975Z"},
		{"ffffffff-ffff-7fff-bfff-ffffffffffff", 7, "10889-08-02T05:31:50.655Z"},
		{"017f22e2-79b0-7cc3-c8c4-dc0c0c07398f", 0, ""},
		{"00000000-0000-0000-0000-000000000000", 0, ""},
		{"ffffffff-ffff-ffff-ffff-ffffffffffff", 0, ""},
	} {
		u := mustParse(t, c.text)
		got := ""
		if at, ok := u.Time(); ok {
			got = at.Format(time.RFC3339Nano)
		}
		if u.Version() != c.version || got != c.time {
			t.Errorf("%s: version %d, time %q; want %d, %q", c.text, u.Version(), got, c.version, c.time)
		}
	}
}

func TestJSON(t *testing.T) {
	type row struct {
		ID     UUID
		Stored Binary
		ByID   map[UUID]int
		Absent UUID `json:",omitzero"`
	}
	u := mustParse(t, sample)
	want := strings.ReplaceAll(`{"ID":"@","Stored":"@","ByID":{"@":1}}`, "@", sample)
	if got, err := json.Marshal(row{ID: u, Stored: Binary(u), ByID: map[UUID]int{u: 1}}); err != nil || string(got) != want {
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
	var u UUID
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
	for _, src := range []any{sample, strings.ToUpper(sample), []byte(sample), raw, appended[1:]} {
		var got Binary
		if err := got.Scan(src); err != nil || UUID(got) != u {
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
	var null sql.Null[UUID]
	if err := null.Scan(nil); err != nil || null.Valid {
		t.Errorf("NULL = %v, %v", null, err)
	}
	if err := null.Scan(raw); err != nil || null.V != u {
		t.Errorf("not NULL = %v, %v", null, err)
	}
}
