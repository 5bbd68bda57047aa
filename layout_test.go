package firn_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
)

func at(text string) time.Time { return must(time.Parse(time.RFC3339Nano, text)) }

func TestKnownIDs(t *testing.T) {
	for _, known := range []struct {
		layout string
		id     firn.ID
		want   firn.Fields
	}{
		{"twitter", 1541815603606036480, firn.Fields{Time: at("2022-06-28T16:07:40.105Z"), Worker: 378}},
		{"discord", 175928847299117063, firn.Fields{Time: at("2016-04-30T11:18:25.796Z"), Worker: 32, Sequence: 7}},
		{"sonyflake2", 52908628377665794, firn.Fields{Time: at("2026-01-01T00:00:00Z"), Worker: 258, Sequence: 1}},
		{"instagram", 11637205501278089, firn.Fields{Time: at("2011-09-09T22:28:04.721Z"), Worker: 1341, Sequence: 905}},
		{"default", 1<<22 | 2<<12 | 3, firn.Fields{Time: at("2026-01-01T00:00:00.001Z"), Worker: 2, Sequence: 3}},
	} {
		l := must(firn.ParseLayout(known.layout))
		if got, id := must(l.Decode(known.id)), must(l.Compose(known.want)); got != known.want || id != known.id {
			t.Errorf("%s: decoded %+v, composed %d", known.layout, got, id)
		}
	}
}

// Stored IDs depend on these for good.
func TestPresets(t *testing.T) {
	want := map[string]string{
		"default":    "time=41,worker=10,sequence=12,tick=1ms,epoch=2026-01-01T00:00:00Z until 2095",
		"wide":       "time=41,worker=12,sequence=10,tick=1ms,epoch=2026-01-01T00:00:00Z until 2095",
		"js53":       "time=41,worker=6,sequence=6,tick=1ms,epoch=2026-01-01T00:00:00Z until 2095",
		"twitter":    "time=41,worker=10,sequence=12,tick=1ms,epoch=2010-11-04T01:42:54.657Z until 2080",
		"discord":    "time=42,worker=10,sequence=12,tick=1ms,epoch=2015-01-01T00:00:00Z until 2084",
		"instagram":  "time=41,worker=13,sequence=10,tick=1ms,epoch=2011-08-24T21:07:01.721Z until 2046",
		"sonyflake":  "time=39,sequence=8,worker=16,tick=10ms,epoch=2014-09-01T00:00:00Z until 2188",
		"sonyflake2": "time=39,sequence=8,worker=16,tick=10ms,epoch=2025-01-01T00:00:00Z until 2199",
		"mastodon":   "time=48,worker=0,sequence=16,tick=1ms,epoch=1970-01-01T00:00:00Z until 6429",
		"pgedge":     "time=41,worker=10,sequence=12,tick=1ms,epoch=2023-01-01T00:00:00Z until 2092",
		"unix":       "time=41,worker=10,sequence=12,tick=1ms,epoch=1970-01-01T00:00:00Z until 2039",
		"tsid":       "time=42,worker=10,sequence=12,tick=1ms,epoch=2020-01-01T00:00:00Z until 2089",
	}
	for _, name := range firn.Presets() {
		l := must(firn.ParseLayout(name))
		if got := fmt.Sprintf("%v until %d", l, l.End().Year()); got != want[name] || must(firn.ParseLayout(l.String())).Name() != name {
			t.Errorf("%s is %s", name, got)
		}
		delete(want, name)
	}
	if len(want) > 0 {
		t.Errorf("missing %v", want)
	}
	js53 := must(firn.ParseLayout("js53"))
	if _, highest, _ := js53.Bounds(js53.Epoch(), js53.End()); highest != 1<<53-1 || js53.IDsPerSecond() != 64_000 || js53.Workers() != 64 {
		t.Errorf("js53 goes up to %d", highest)
	}
}

func TestSpecsAsPeopleTypeThem(t *testing.T) {
	for _, text := range []string{
		"\ufeff Default\r\n", "time=41,worker=10,sequence=12", "TIME = 41, Worker=10, sequence=12, tick=1MS, epoch=2026-01-01",
		"epoch=1767225600000,time=41,worker=10,sequence=12", "time=41,worker=10,sequence=12,epoch=2026-01-01t01:00:00+01:00",
	} {
		if got := must(firn.ParseLayout(text)); got.Name() != "default" {
			t.Errorf("%q gave %v", text, got)
		}
	}
	const base = "time=41,worker=10,sequence=12,"
	for text, word := range map[string]string{
		"": "unknown layout", "snowflake": "twitter", "worker=10,time=41,sequence=12": "time must be the first", "time=41": "required",
		"time=43,worker=10,sequence=12": "65 bits", "time=0,sequence=1": "1 to 63", "time=1,sequence=31": "0 to 30", "time=-1,sequence=1": "1 to 63",
		base + "worker=1": "twice", base + "node=1": "unknown field", base + "tick=1500us": "whole milliseconds", base + "tick=10": "whole milliseconds",
		base + "epoch=2026": "Unix milliseconds", base + "epoch=1767225600": "Unix milliseconds", base + "epoch=01/02/2026": "RFC 3339",
		base + "epoch=2026-01-01T00:00:00.0001Z": "whole milliseconds", base + "epoch=9999-12-31T23:00:00Z,tick=2h": "year 10000", strings.Repeat(" ", 300): "256",
	} {
		_, err := firn.ParseLayout(text)
		wantError(t, err, nil, word)
	}
}

func TestLayoutInAConfigFile(t *testing.T) {
	var got struct{ Set, Unset firn.Layout }
	must(0, json.Unmarshal([]byte(`{"Set":"wide"}`), &got))
	must(0, json.Unmarshal(must(json.Marshal(got)), &got))
	if got.Set != wide || got.Unset != (firn.Layout{}) {
		t.Errorf("got %#v", got)
	}
}

func TestFieldsThatDoNotFit(t *testing.T) {
	var l firn.Layout
	for word, f := range map[string]firn.Fields{
		"worker 1024": {Time: l.Epoch(), Worker: 1024}, "worker -1": {Time: l.Epoch(), Worker: -1},
		"sequence 4096": {Time: l.Epoch(), Sequence: 4096}, "sequence -1": {Time: l.Epoch(), Sequence: -1},
		"before the layout's epoch": {Time: l.Epoch().Add(-1)}, "no tick": {Time: l.End()}, "ended": {Time: time.Unix(1<<60, 0)},
	} {
		_, err := l.Compose(f)
		wantError(t, err, nil, word)
	}
	for _, id := range []firn.ID{-1, 1 << 53} {
		_, err := must(firn.ParseLayout("js53")).Decode(id)
		wantError(t, err, nil, "outside")
	}
}

func TestBounds(t *testing.T) {
	var l firn.Layout
	day := at("2026-03-01T00:00:00+02:00")
	lowest, highest, err := l.Bounds(day, day.AddDate(0, 0, 1))
	following, _, _ := l.Bounds(day.AddDate(0, 0, 1), day.AddDate(0, 0, 2))
	if err != nil || fields(lowest) != (firn.Fields{Time: day.UTC()}) || following != highest+1 {
		t.Errorf("got %d to %d, then %d, and %v", lowest, highest, following, err)
	}
	if lowest, highest, _ := l.Bounds(time.Time{}, time.Unix(1<<60, 0)); lowest != 0 || highest != 1<<63-1 {
		t.Errorf("all time is %d to %d", lowest, highest)
	}
	_, _, err = l.Bounds(day, day)
	wantError(t, err, nil, "empty")
	_, _, err = l.Bounds(time.Time{}, l.Epoch())
	wantError(t, err, nil, "outside")
}

// checkLayout checks that a layout survives its spec, and an ID its fields.
func checkLayout(t *testing.T, spec string, id firn.ID) {
	t.Helper()
	l, err := firn.ParseLayout(spec)
	if err != nil {
		return
	}
	if again, err := firn.ParseLayout(l.String()); again != l || !l.End().After(l.Epoch()) {
		t.Fatalf("%q became %v, then %v, %v", spec, l, again, err)
	}
	if f, err := l.Decode(id); err == nil {
		lowest, highest, _ := l.Bounds(f.Time, f.Time.Add(1))
		if again, err := l.Compose(f); again != id || id < lowest || id > highest {
			t.Fatalf("%v: %d has %+v, which gave %d, %v, and the bounds %d to %d", l, id, f, again, err, lowest, highest)
		}
	}
}

func TestRandomLayouts(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, id := range sampleIDs() {
		order := []string{"worker", "sequence", "worker"}[rng.IntN(2):]
		checkLayout(t, fmt.Sprintf("time=%d,%s=%d,%s=%d,tick=%dms,epoch=%d",
			1+rng.IntN(50), order[0], rng.IntN(14), order[1], rng.IntN(14), 1+rng.IntN(1<<rng.IntN(26)), rng.Int64N(2e13)-1e13), id)
	}
}

func FuzzParseLayout(f *testing.F) {
	f.Add("sonyflake", int64(1))
	f.Add("time=63,sequence=0,tick=24h,epoch=0001-01-01", int64(1<<63-1))
	f.Add("time=4,sequence=30,worker=30,epoch=1970-01-01T00:00:00.001Z", int64(1<<62))
	f.Fuzz(func(t *testing.T, spec string, id int64) { checkLayout(t, spec, firn.ID(id)) })
}
