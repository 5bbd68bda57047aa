package decode

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
)

var testNow = time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)

func mustLayout(t *testing.T, name string) firn.Layout {
	t.Helper()
	l, err := firn.ParseLayout(name)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestKnownValues(t *testing.T) {
	for _, c := range []struct{ layout, id, want string }{
		{"twitter", "1541815603606036480", `"kind":"snowflake","time":"2022-06-28T16:07:40.105Z","worker":378,"sequence":0,"layout":"twitter"`},
		{"discord", "175928847299117063", `"kind":"snowflake","time":"2016-04-30T11:18:25.796Z","worker":32,"sequence":7,"layout":"discord"`},
		{"sonyflake2", "52908628377665794", `"kind":"snowflake","time":"2026-01-01T00:00:00.000Z","worker":258,"sequence":1,"layout":"sonyflake2"`},
		{"instagram", "11637205501278089", `"kind":"snowflake","time":"2011-09-09T22:28:04.721Z","worker":1341,"sequence":905,"layout":"instagram"`},
		// RFC 9562, appendix A.
		{"default", "c232ab00-9414-11ec-b3c8-9f6bdeced846", `"kind":"uuid1","time":"2022-02-22T19:22:22.000Z"`},
		{"default", "919108f7-52d1-4320-9bac-f847db4148a8", `"kind":"uuid4"`},
		{"default", "1ec9414c-232a-6b00-b3c8-9f6bdeced846", `"kind":"uuid6","time":"2022-02-22T19:22:22.000Z"`},
		{"default", "017f22e2-79b0-7cc3-98c4-dc0c0c07398f", `"kind":"uuid7","time":"2022-02-22T19:22:22.000Z"`},
		{"default", "00000000-0000-0000-0000-000000000000", `"kind":"uuid"`},
		{"default", "017f22e2-79b0-7cc3-c8c4-dc0c0c07398f", `"kind":"uuid"`},
		{"default", "01ARZ3NDEKTSV4RRFFQ69G5FAV", `"kind":"ulid","time":"2016-07-30T23:54:10.259Z"`},
		{"default", "7ZZZZZZZZZZZZZZZZZZZZZZZZZ", `"kind":"ulid","time":"10889-08-02T05:31:50.655Z"`},
	} {
		r, err := (&Decoder{Layout: mustLayout(t, c.layout), Now: testNow}).Text(c.id)
		if err != nil {
			t.Errorf("%s: %v", c.id, err)
			continue
		}
		got, err := json.Marshal(r)
		if want := `{"id":"` + c.id + `",` + c.want + "}"; err != nil || string(got) != want {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
	}
}

func TestImplausibleTime(t *testing.T) {
	r, err := (&Decoder{Now: testNow}).Text("1541815603606036480")
	if err != nil || !r.Implausible || !slices.Contains(r.PlausibleLayouts, "twitter") || slices.Contains(r.PlausibleLayouts, "wide") {
		t.Errorf("a tweet under the default layout: %+v, %v", r, err)
	}
	r, err = (&Decoder{Now: testNow}).Text("48213977")
	if err != nil || !r.Implausible || len(r.PlausibleLayouts) > 0 {
		t.Errorf("an auto-increment ID: %+v, %v", r, err)
	}
	_, err = (&Decoder{Layout: mustLayout(t, "js53"), Now: testNow}).Text("1541815603606036480")
	if err == nil || !strings.Contains(err.Error(), "twitter") {
		t.Errorf("an ID too large for the layout: %v", err)
	}
}

func TestNodeStaysText(t *testing.T) {
	const node = "a\"<b>\\\n\u00e9"
	at := testNow.Add(-time.Hour)
	id, _ := firn.Layout{}.Compose(firn.Fields{Time: at, Worker: 7})
	ns := firn.Namespace{Workers: []firn.Worker{{Number: 7, Node: node, WindowStart: at.Add(-time.Second), Ceiling: at.Add(time.Second)}}}
	r, err := (&Decoder{Namespace: &ns, Now: testNow}).Decode(FromInt64(id))
	if err != nil {
		t.Fatal(err)
	}
	var got struct{ Node string }
	if err := json.Unmarshal(r.AppendJSON(nil), &got); err != nil || got.Node != node {
		t.Errorf("node %q, %v", got.Node, err)
	}
}

func TestSpellings(t *testing.T) {
	const number, u = "1541815603606036480", "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"
	hex := strings.ReplaceAll(u, "-", "")
	base32 := firn.ID(1541815603606036480).Base32()
	for want, spellings := range map[string][]string{
		number: {
			" " + number + "\r", "\ufeff" + number, "\u00a0" + number + "\u200b", `"` + number + `"`, "'" + number + "'", "'" + number,
			`="` + number + `"`, `"=""` + number + `"""`, "“" + number + "”", "`" + number + "`", "0" + number, base32, strings.ToLower(base32),
		},
		u:                            {strings.ToUpper(u), "{" + u + "}", "urn:uuid:" + u, "URN:UUID:" + u, `"{` + u + `}"`, hex, "0x" + hex, `\x` + hex},
		"01ARZ3NDEKTSV4RRFFQ69G5FAV": {"01arz3ndektsv4rrffq69g5fav"},
		"0":                          {"0", "000"},
		"1256":                       {"0000000001256", "00000000000000000000001256", "00000000000000000000000000001256"},
		"1234567890123":              {"1234567890123"},
	} {
		for _, text := range spellings {
			if id, err := Parse([]byte(text)); err != nil || id.String() != want {
				t.Errorf("Parse(%q) = %v, %v; want %s", text, id, err, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "empty",
		"1.54182E+18":                           "already lost",
		"1,54182E+18":                           "already lost",
		"1e18":                                  "already lost",
		"1,541,815,603,606,030,000":             "thousands separators",
		"1 541 815":                             "thousands separators",
		"1541815603606036480.0":                 "float",
		"-5":                                    "negative",
		"9223372036854775808":                   "above the largest",
		"12345678901234567890123456":            "above the largest",
		"12345678901234567890123456789012":      "above the largest",
		"123x":                                  "not a 64-bit ID",
		`"123`:                                  "not a 64-bit ID",
		"8ZZZZZZZZZZZZZZZZZZZZZZZZZ":            "not a ULID",
		"01ARZ3NDEKTSV4RRFFQ69G5FAU":            "not a ULID",
		"017f22e2-79b0-7cc3-98c4-dc0c0c07398":   "not a UUID",
		"{017f22e2-79b0-7cc3-98c4-dc0c0c07398f": "not a UUID",
		"ord_13k8v0q6f2xw9t7c5m4hj1nbdze":       "--key-file",
		"\x1b[2J":                               `"\x1b[2J"`,
		strings.Repeat("1", 1<<20):              "too long",
	} {
		if id, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 300 {
			t.Errorf("Parse(%.40q) = %v, %v; want an error with %q", text, id, err, want)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10000 {
		id := ID{Hi: random.Uint64(), Lo: random.Uint64(), Form: Form(random.IntN(3))}
		if id.Form == Int64 {
			id.Hi, id.Lo = id.Hi>>(1+random.IntN(63)), 0
		}
		if got, err := Parse([]byte(id.String())); err != nil || got != id {
			t.Fatalf("Parse(%s) = %v, %v", id, got, err)
		}
	}
}

func TestParseAllocatesNothing(t *testing.T) {
	for _, text := range []string{"1541815603606036480", `"17"`, "01ARZ3NDEKTSV4RRFFQ69G5FAV", "{017f22e2-79b0-7cc3-98c4-dc0c0c07398f}"} {
		b := []byte(text)
		if n := testing.AllocsPerRun(10, func() { _, _ = Parse(b) }); n > 0 {
			t.Errorf("Parse(%s) allocates %v times", text, n)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1", `="12"`, "1.5E+18", "urn:uuid:017f22e2-79b0-7cc3-98c4-dc0c0c07398f", "01ARZ3NDEKTSV4RRFFQ69G5FAV", "1ASD13XH1F800"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		id, err := Parse(text)
		if err != nil {
			return
		}
		r, err := (&Decoder{Now: testNow}).Decode(id)
		if err != nil || !json.Valid(r.AppendJSON(nil)) {
			t.Errorf("%q decodes to %s, %v", text, r.AppendJSON(nil), err)
		}
		if again, err := Parse([]byte(r.ID)); id.Form != ULID && (err != nil || again != id) {
			t.Errorf("%q is %v, which reads back as %v, %v", text, id, again, err)
		}
	})
}
