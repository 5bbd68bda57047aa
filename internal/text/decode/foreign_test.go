package decode

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/firnid/firn/publicid"
)

// The values are the examples of the TypeID specification, segmentio/ksuid,
// MongoDB's manual and rs/xid. pgEdge's is node 1 and count 2, by the shifts in its snowflake.c.
func TestOtherGenerators(t *testing.T) {
	for _, c := range []struct{ layout, id, want string }{
		{"default", "prefix_01h455vb4pex5vsknk084sn02q", `"kind":"typeid","time":"2023-06-30T03:34:18.518Z","uuid":"01890a5d-ac96-774b-bcce-b302099a8057"`},
		{"default", "pre_fix_00000000000000000000000000", `"kind":"typeid","uuid":"00000000-0000-0000-0000-000000000000"`},
		{"default", "0ujtsYcgvSTl8PAuAdqWYSMnLOv", `"kind":"ksuid","time":"2017-10-10T04:00:47.000Z"`},
		{"default", "aWgEPTl1tmebfsQzFP4bxwgy80V", `"kind":"ksuid","time":"2150-06-19T23:21:35.000Z"`},
		{"default", "507c7f79bcf86cd7994f6c0e", `"kind":"objectid","time":"2012-10-15T21:26:17.000Z"`},
		{"default", "9m4e2mr0ui3e8a215n4g", `"kind":"xid","time":"2011-03-22T17:50:19.000Z"`},
		{"pgedge", "136169504773246978", `"kind":"snowflake","time":"2024-01-11T18:08:59.845Z","worker":1,"sequence":2,"layout":"pgedge"`},
		{"unix", "7130316800000004098", `"kind":"snowflake","time":"2023-11-14T22:13:20.000Z","worker":1,"sequence":2,"layout":"unix"`},
	} {
		r, err := (&Decoder{Layout: mustLayout(t, c.layout), Now: testNow}).Text(c.id)
		if got, want := string(r.AppendJSON(nil)), `{"id":"`+c.id+`",`+c.want+"}"; err != nil || got != want {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
	}
	for text, want := range map[string]string{
		`ObjectId("507C7F79BCF86CD7994F6C0E")`: "507c7f79bcf86cd7994f6c0e",
		"0x1565A11F6217A000":                   "1541815603606036480",
		"0xff":                                 "255",
	} {
		if id, err := Parse([]byte(text)); err != nil || id.String() != want {
			t.Errorf("Parse(%s) = %v, %v", text, id, err)
		}
	}
	for _, text := range []string{
		"PREFIX_00000000000000000000000000", "_prefix_00000000000000000000000000", "prefix_8zzzzzzzzzzzzzzzzzzzzzzzzz", "prefix_ooooooiiiiiiuuuuuuulllllll",
		"aWgEPTl1tmebfsQzFP4bxwgy80W", "01ARZ3NDEKTSV4RRFFQ69G5FAVV", "9m4e2mr0ui3e8a215n4h", "0x8000000000000000", "0x",
	} {
		if id, err := Parse([]byte(text)); err == nil {
			t.Errorf("%s passes for a %s", text, id.Kind())
		}
	}
	if r, _ := (&Decoder{Now: testNow}).Text("7130316800000004098"); !slices.Contains(r.PlausibleLayouts, "unix") {
		t.Errorf("the hint names %v", r.PlausibleLayouts)
	}
}

func TestPublicIDs(t *testing.T) {
	line, _ := publicid.GenerateKey(1)
	keys, err := publicid.ParseKeys(line)
	if err != nil {
		t.Fatal(err)
	}
	codec, _ := publicid.New("ord", keys)
	text, _ := codec.Encode(1541815603606036480)
	if r, err := (&Decoder{Keys: NewKeyring(keys)}).Text(" " + text); err != nil || r.ID != "1541815603606036480" || r.Public != text {
		t.Errorf("with keys: %+v, %v", r, err)
	}
	for _, typed := range []string{strings.ToUpper(text), "Ord" + text[3:]} {
		if r, err := (&Decoder{Keys: NewKeyring(keys)}).Text(typed); err != nil || r.ID != "1541815603606036480" || r.Public != text {
			t.Errorf("%s: %+v, %v", typed, r, err)
		}
	}
	if _, err := (&Decoder{Keys: NewKeyring(keys)}).Text(text[:len(text)-1] + "u"); !errors.Is(err, publicid.ErrInvalid) {
		t.Errorf("a mistyped ID, with the keys given: %v", err)
	}
	if r, err := (&Decoder{Keys: NewKeyring(keys)}).Text("usr" + text[3:]); err == nil {
		t.Errorf("a forged ID gave %+v", r)
	}
	if r, err := (&Decoder{}).Text(text); err == nil {
		t.Errorf("without keys: %+v", r)
	}
}

func TestScan(t *testing.T) {
	const n, u = "1541815603606036480", "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"
	for text, want := range map[string]string{
		"time=2026-12-25T11:00:00.000Z ms=1798196400000 at=0xc000123456 id=" + n:         n,
		"https://shop.example/orders/" + n + "?next=%2Fusers%2F" + u + "#top":            n + " " + u,
		"Is order-" + n + " the same as req_" + u + "? Or " + n + ".":                    n + " " + u + " " + n,
		`{"msg":"lost\n` + n + `","p":0.123456789012345678}`:                             n,
		"\x1b[31m" + n + "\x1b[0m " + n + ".json":                                        n + " " + n,
		"user_01h455vb4pex5vsknk084sn02q, ord_146bazsg62s6y7hngyw502s2yp1":               "user_01h455vb4pex5vsknk084sn02q ord_146bazsg62s6y7hngyw502s2yp1",
		"ObjectId('507c7f79bcf86cd7994f6c0e') 9m4e2mr0ui3e8a215n4g 0x1565a11f6217a000":   "507c7f79bcf86cd7994f6c0e 9m4e2mr0ui3e8a215n4g 0x1565a11f6217a000",
		"ORD_146BAZSG62S6Y7HNGYW502S2YP1 Req_01ARZ3NDEKTSV4RRFFQ69G5FAV":                 "ORD_146BAZSG62S6Y7HNGYW502S2YP1 01ARZ3NDEKTSV4RRFFQ69G5FAV",
		"v1." + n + " -0." + n + " 9223372036854775808 " + n + "-" + n:                   n + " " + n + " " + n,
		"export-2026.01-" + n + ".json":                                                  n,
		"d41d8cd98f00b204e9800998ecf8427e counterdemonstrating 12345678901234567890123x": "",
	} {
		if got := string(bytes.Join(Scan([]byte(text)), []byte(" "))); got != want {
			t.Errorf("Scan(%q) = %s", text, got)
		}
	}
	if got := Scan([]byte(strings.Repeat("1", 1<<16))); got != nil {
		t.Errorf("a long number holds %d IDs", len(got))
	}
}
