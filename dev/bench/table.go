package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
)

// target is a row that is judged.
type target struct {
	work, firn, peer string
	// measured is the figure that goal bounds, usually a ratio.
	measured, goal string
	met            bool
}

// faster is the target that Firn's rate be at least goal times the peer's.
func faster(work string, firn, peer speed, goal float64) target {
	ratio := firn.perSecond / peer.perSecond
	return target{work, firn.String(), peer.name + ": " + peer.String(), times(ratio) + " the rate", fmt.Sprintf("≥ %g×", goal), ratio >= goal}
}

// within is the target that Firn take at most goal times as long as the peer.
func within(work string, firn, peer speed, goal float64) target {
	return noLonger(work, firn.nanos(), peer.name, peer.nanos(), goal)
}

func noLonger(work string, firnNanos float64, peer string, peerNanos, goal float64) target {
	ratio := firnNanos / peerNanos
	return target{work, duration(firnNanos), peer + ": " + duration(peerNanos), times(ratio) + " the time", fmt.Sprintf("≤ %g×", goal), ratio <= goal}
}

// judge returns the table of figures. It keeps the verdicts for the end of the run, since the page shows none.
func (b *bench) judge(targets []target) string {
	rows := [][]string{{"Work", "Firn", "Beside", "Measured"}}
	for _, t := range targets {
		b.targets++
		if !t.met {
			b.missed = append(b.missed, fmt.Sprintf("%s: %s, against %s", t.work, cmp.Or(t.measured, t.firn), t.goal))
		}
		rows = append(rows, []string{t.work, t.firn, t.peer, t.measured})
	}
	return table(rows)
}

// table takes the header as its first row.
func table(rows [][]string) string {
	var out strings.Builder
	for i, row := range rows {
		for _, cell := range row {
			out.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		out.WriteString("|\n")
		if i == 0 {
			out.WriteString(strings.Repeat("| --- ", len(row)) + "|\n")
		}
	}
	return out.String()
}

func (s speed) String() string { return rate(s.perSecond) + ", " + duration(s.nanos()) }

func (s speed) withCores() string { return fmt.Sprintf("%s on %.2f cores", rate(s.perSecond), s.cores) }

func times(ratio float64) string    { return scaled(ratio, "×") }
func percent(part float64) string   { return scaled(100*part, "%") }
func rate(perSecond float64) string { return scaled(perSecond, "/s", "k/s", "M/s", "G/s") }
func duration(nanos float64) string { return scaled(nanos, " ns", " µs", " ms", " s") }
func size(bytes float64) string     { return scaled(bytes, " B", " KB", " MB", " GB") }

// scaled writes v to three digits, in the fitting one of units that are a thousand apart.
func scaled(v float64, units ...string) string {
	if math.IsNaN(v) {
		return "unknown"
	}
	for len(units) > 1 && v >= 999.5 {
		v, units = v/1000, units[1:]
	}
	decimals := 2
	if v >= 99.95 {
		decimals = 0
	} else if v >= 9.995 {
		decimals = 1
	}
	return strconv.FormatFloat(v, 'f', decimals, 64) + units[0]
}

func machine() string {
	cpu := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // Elsewhere the architecture has to do.
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			cpu = strings.TrimSpace(value)
			break
		}
	}
	return fmt.Sprintf("%s, %d cores, %s, %s", cpu, runtime.GOMAXPROCS(0), runtime.GOOS, runtime.Version())
}
