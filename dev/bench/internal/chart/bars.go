package chart

import (
	"cmp"
	"fmt"
	"math"
)

// Bars is a chart of horizontal bars, from top to bottom.
type Bars struct {
	Title, Subtitle string
	Unit            string // under the axis
	Log             bool
	Bars            []Bar
}

// Bar is one measurement.
type Bar struct {
	Label     string
	Value     float64
	Text      string // at the bar's end; the default is Short(Value)
	Highlight bool
}

func (b Bar) text() string { return cmp.Or(b.Text, Short(b.Value)) }

// SVG draws the chart.
func (b Bars) SVG() []byte {
	const top, pitch = 66.0, 26.0
	labels, texts, lowest, highest := 0.0, 0.0, math.Inf(1), 0.0
	for _, bar := range b.Bars {
		labels, texts = max(labels, textWidth(bar.Label)), max(texts, textWidth(bar.text()))
		if drawable(bar.Value) {
			lowest, highest = min(lowest, bar.Value), max(highest, bar.Value)
		}
	}
	scale, unit := linearAxis(highest), b.Unit
	if b.Log {
		scale, unit = logAxis(lowest, highest), unit+" (log scale)"
	}
	left, bottom := margin+labels+8, top+pitch*float64(len(b.Bars))
	length := width - margin - texts - left

	c := newCanvas(bottom+52, b.Title, b.Subtitle)
	for _, tick := range scale.ticks {
		x := left + length*scale.at(tick)
		c.line(x, top, x, bottom+4, grid, 1)
		c.text(x, bottom+18, faint, `text-anchor="middle"`, Short(tick))
	}
	c.text(left+length/2, bottom+38, faint, `text-anchor="middle"`, unit)
	for i, bar := range b.Bars {
		y, end, colour := top+pitch*float64(i), length*scale.at(bar.Value), muted
		if bar.Highlight {
			colour = accent
		}
		fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="18" fill="%s"/>`+"\n", left, y+4, end, colour)
		c.text(left-8, y+17, ink, `text-anchor="end"`, bar.Label)
		c.text(left+end+6, y+17, ink, "", bar.text())
	}
	return c.finish()
}
