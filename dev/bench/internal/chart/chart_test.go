package chart

import (
	"bytes"
	"encoding/xml"
	"math"
	"slices"
	"testing"
)

func TestShort(t *testing.T) {
	for v, want := range map[float64]string{0: "0", 0.25: "0.25", 45.67: "45.7", 999.9: "1k", 4_096_000: "4.1M", 262e6: "262M", 1.23e12: "1230G"} {
		if got := Short(v); got != want {
			t.Errorf("Short(%v) = %q, want %q", v, got, want)
		}
	}
}

func TestAxes(t *testing.T) {
	if got, want := linearAxis(87_000).ticks, []float64{0, 20_000, 40_000, 60_000, 80_000, 100_000}; !slices.Equal(got, want) {
		t.Errorf("linear ticks %v, want %v", got, want)
	}
	log := logAxis(100, 9000)
	if want := []float64{10, 100, 1000, 10_000}; !slices.Equal(log.ticks, want) {
		t.Errorf("log ticks %v, want %v", log.ticks, want)
	}
	if got := log.at(1000); math.Abs(got-2.0/3) > 1e-9 {
		t.Errorf("1000 lies at %v of the log axis, want two thirds", got)
	}
}

func TestOddInputGivesWellFormedSVG(t *testing.T) {
	const text = `a < b & "c"`
	bars := []Bar{{Label: text, Value: 3}, {Value: 0}, {Value: math.NaN(), Text: "none"}}
	for i, svg := range [][]byte{
		Bars{Title: text}.SVG(),
		Bars{Title: text, Log: true}.SVG(),
		Bars{Title: text, Bars: bars}.SVG(),
		Bars{Title: text, Bars: bars, Log: true}.SVG(),
		Lines{Title: text}.SVG(),
		Lines{Title: text, Panels: []Panel{{Series: []Series{{Name: text, Points: []Point{{0, 0}, {1, math.Inf(1)}}}}}, {}}}.SVG(),
	} {
		var parsed struct {
			Title string `xml:"title"`
		}
		if err := xml.Unmarshal(svg, &parsed); err != nil || parsed.Title != text {
			t.Errorf("chart %d: title %q, %v", i, parsed.Title, err)
		}
		if bytes.Contains(svg, []byte("NaN")) || bytes.Contains(svg, []byte("Inf")) {
			t.Errorf("chart %d has a coordinate that is not a number:\n%s", i, svg)
		}
	}
}
