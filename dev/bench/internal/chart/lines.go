package chart

import "fmt"

// Lines is a line chart of one or more panels side by side, with one legend.
type Lines struct {
	Title, Subtitle string
	XUnit           string // under each panel
	Panels          []Panel
}

// Panel has axes of its own, which start at zero. The series at one index has
// the same name and colour in every panel.
type Panel struct {
	Title  string
	Series []Series
}

// Series is one line.
type Series struct {
	Name      string
	Points    []Point
	Highlight bool
}

// Point is one measurement.
type Point struct{ X, Y float64 }

const (
	plotTop    = 112.0
	plotBottom = 340.0
)

// SVG draws the chart.
func (l Lines) SVG() []byte {
	c := newCanvas(plotBottom+52, l.Title, l.Subtitle)
	if len(l.Panels) == 0 {
		return c.finish()
	}
	x := margin
	for i, colour := range l.Panels[0].colours() {
		name := l.Panels[0].Series[i].Name
		c.line(x, 70, x+18, 70, colour, 3)
		c.text(x+24, 74, ink, "", name)
		x += 44 + textWidth(name)
	}
	each := (width - margin) / float64(len(l.Panels))
	for i, p := range l.Panels {
		left := margin + each*float64(i)
		p.draw(c, left+38, left+each-margin-6, l.XUnit)
	}
	return c.finish()
}

func (p Panel) colours() []string {
	colours := make([]string, len(p.Series))
	plain := 0
	for i, s := range p.Series {
		colours[i] = accent
		if !s.Highlight {
			colours[i] = palette[plain%len(palette)]
			plain++
		}
	}
	return colours
}

func (p Panel) draw(c *canvas, left, right float64, xUnit string) {
	var highest Point
	for _, s := range p.Series {
		for _, point := range s.Points {
			highest = Point{max(highest.X, point.X), max(highest.Y, point.Y)}
		}
	}
	xs, ys := linearAxis(highest.X), linearAxis(highest.Y)
	x := func(v float64) float64 { return left + (right-left)*xs.at(v) }
	y := func(v float64) float64 { return plotBottom - (plotBottom-plotTop)*ys.at(v) }

	c.text(left, plotTop-10, ink, `font-weight="bold"`, p.Title)
	for _, tick := range ys.ticks {
		c.line(left, y(tick), right, y(tick), grid, 1)
		c.text(left-6, y(tick)+4, faint, `text-anchor="end"`, Short(tick))
	}
	c.line(left, plotBottom, right, plotBottom, muted, 1)
	for _, tick := range xs.ticks {
		c.line(x(tick), plotBottom, x(tick), plotBottom+4, muted, 1)
		c.text(x(tick), plotBottom+18, faint, `text-anchor="middle"`, Short(tick))
	}
	c.text((left+right)/2, plotBottom+38, faint, `text-anchor="middle"`, xUnit)

	for i, colour := range p.colours() {
		thickness := 1.6
		if p.Series[i].Highlight {
			thickness = 3
		}
		fmt.Fprintf(c, `<polyline fill="none" stroke="%s" stroke-width="%g" stroke-linejoin="round" points="`, colour, thickness)
		for _, point := range p.Series[i].Points {
			fmt.Fprintf(c, "%.1f,%.1f ", x(point.X), y(point.Y))
		}
		c.WriteString("\"/>\n")
	}
}
