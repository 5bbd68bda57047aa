// Package chart draws the benchmarks' line and bar charts as SVG.
package chart

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"strconv"
)

// Every chart has this width, and an opaque background so that it reads on a dark page.
const (
	width  = 760.0
	margin = 20.0

	ink    = "#1f2328"
	faint  = "#59636e"
	grid   = "#e4e7eb"
	muted  = "#a8b1bb"
	accent = "#0072b2"
)

// palette has Okabe and Ito's colours, which colour-blind readers can tell apart.
var palette = []string{"#6e7781", "#009e73", "#e69f00", "#d55e00", "#cc79a7", "#56b4e9"}

type canvas struct{ bytes.Buffer }

func newCanvas(height float64, title, subtitle string) *canvas {
	c := &canvas{}
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%g" viewBox="0 0 %[1]g %[2]g" role="img" font-family="Helvetica, Arial, sans-serif" font-size="12">
<title>%s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
`, width, height, html.EscapeString(title))
	c.text(margin, 30, ink, `font-size="16" font-weight="bold"`, title)
	c.text(margin, 49, faint, "", subtitle)
	return c
}

func (c *canvas) text(x, y float64, colour, attributes, text string) {
	if text != "" {
		fmt.Fprintf(c, `<text x="%.1f" y="%.1f" fill="%s" %s>%s</text>`+"\n", x, y, colour, attributes, html.EscapeString(text))
	}
}

func (c *canvas) line(x1, y1, x2, y2 float64, colour string, thickness float64) {
	fmt.Fprintf(c, `<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke="%s" stroke-width="%g"/>`+"\n", x1, y1, x2, y2, colour, thickness)
}

func (c *canvas) finish() []byte {
	c.WriteString("</svg>\n")
	return c.Bytes()
}

// textWidth is a generous estimate, since the reader's font is unknown.
func textWidth(s string) float64 { return 6.6 * float64(len([]rune(s))) }

// axis maps values to a fraction of its length.
type axis struct {
	ticks []float64 // at least two; the first and last are its ends
	log   bool
}

// linearAxis runs from zero to a round number at or above highest.
func linearAxis(highest float64) axis {
	if !drawable(highest) {
		highest = 1
	}
	step := math.Pow(10, math.Floor(math.Log10(highest/5)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if highest/(step*factor) <= 6 {
			step *= factor
			break
		}
	}
	var a axis
	for i := range int(math.Ceil(highest/step)) + 1 {
		a.ticks = append(a.ticks, float64(i)*step)
	}
	return a
}

// logAxis starts below lowest, so that the shortest bar has a length.
func logAxis(lowest, highest float64) axis {
	if !drawable(lowest) || !drawable(highest) {
		lowest, highest = 1, 1
	}
	a := axis{log: true}
	for power := math.Floor(math.Log10(lowest / 1.5)); power <= math.Ceil(math.Log10(highest)); power++ {
		a.ticks = append(a.ticks, math.Pow(10, power))
	}
	return a
}

func (a axis) at(v float64) float64 {
	if !drawable(v) {
		return 0
	}
	first, last := a.ticks[0], a.ticks[len(a.ticks)-1]
	if a.log {
		return math.Log(v/first) / math.Log(last/first)
	}
	return v / last
}

func drawable(v float64) bool { return v > 0 && !math.IsInf(v, 0) }

// Short writes v with three significant digits and k, M or G, as in 4.1M.
func Short(v float64) string {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	suffix := ""
	for _, next := range []string{"k", "M", "G"} {
		if math.Abs(v) >= 1000 {
			v, suffix = v/1000, next
		}
	}
	return strconv.FormatFloat(v, 'f', -1, 32) + suffix
}
