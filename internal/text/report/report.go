// Package report holds the JSON objects for layouts, counters, workers and
// reservations, which the command prints and the service sends.
package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
)

// Time formats t, or returns "" for the zero time.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return string(decode.AppendTime(nil, t))
}

// Layout is a layout and what follows from it.
type Layout struct {
	Name         string  `json:"layout"`
	Spec         string  `json:"spec"`
	TimeBits     int     `json:"time_bits"`
	WorkerBits   int     `json:"worker_bits"`
	SequenceBits int     `json:"sequence_bits"`
	TickMillis   int64   `json:"tick_ms"`
	Workers      int     `json:"workers"`
	IDsPerSecond float64 `json:"ids_per_second"`
	Epoch        string  `json:"epoch"`
	End          string  `json:"end"`
}

// NewLayout describes l.
func NewLayout(l firn.Layout) Layout {
	return Layout{
		Name: decode.LayoutName(l), Spec: l.String(),
		TimeBits: l.TimeBits(), WorkerBits: l.WorkerBits(), SequenceBits: l.SequenceBits(), TickMillis: l.Tick().Milliseconds(),
		Workers: l.Workers(), IDsPerSecond: l.IDsPerSecond(), Epoch: Time(l.Epoch()), End: Time(l.End()),
	}
}

// Counter is a counter or a family.
type Counter struct {
	Name    string `json:"name"`
	Next    string `json:"next,omitempty"`
	Strict  bool   `json:"strict,omitempty"`
	Retired bool   `json:"retired,omitempty"`
	Keys    *int   `json:"keys,omitempty"`
	MaxKeys int    `json:"max_keys,omitempty"`
	Error   string `json:"error,omitempty"`

	Format      string `json:"format,omitempty"`
	Zone        string `json:"zone,omitempty"`
	FiscalStart int    `json:"fiscal_start,omitempty"`
}

// NewCounter describes c.
func NewCounter(c counter.Info) Counter {
	if c.Err != nil {
		return Counter{Name: c.Name, Error: c.Err.Error()}
	}
	object := Counter{Name: c.Name, Next: strconv.FormatInt(c.Next, 10), Strict: c.Strict, Retired: c.Retired, MaxKeys: c.MaxKeys}
	object.Format, object.Zone, object.FiscalStart = c.Format.Pattern, c.Format.Zone, int(c.Format.FiscalStart)
	if c.MaxKeys > 0 {
		object.Keys = &c.Keys
	}
	return object
}

// Counters describes each of infos. The result is never nil.
func Counters(infos []counter.Info) []Counter {
	objects := make([]Counter, len(infos))
	for i, c := range infos {
		objects[i] = NewCounter(c)
	}
	return objects
}

// Notes says what sets c apart from a plain counter.
func (c Counter) Notes() string {
	var notes []string
	if c.Format != "" {
		notes = append(notes, "format "+c.Format)
	}
	if c.Zone != "" {
		notes = append(notes, "zone "+c.Zone)
	}
	if c.FiscalStart != 0 {
		notes = append(notes, "fiscal year from "+time.Month(c.FiscalStart).String())
	}
	if c.Keys != nil {
		unit := "keys"
		if c.MaxKeys == 1 {
			unit = "key"
		}
		notes = append(notes, fmt.Sprintf("family with %s of %s %s", human.Grouped(*c.Keys), human.Grouped(c.MaxKeys), unit))
	}
	if c.Strict {
		notes = append(notes, "strict")
	}
	if c.Retired {
		notes = append(notes, "retired")
	}
	return strings.Join(notes, ", ")
}

// Worker is a worker's latest claim.
type Worker struct {
	Worker      int    `json:"worker"`
	State       string `json:"state"`
	Node        string `json:"node,omitempty"`
	WindowStart string `json:"window_start,omitempty"`
	Ceiling     string `json:"ceiling,omitempty"`
	Written     string `json:"written,omitempty"`
	Error       string `json:"error,omitempty"`
}

// Workers describes those of ns. The result is never nil.
func Workers(ns firn.Namespace, now time.Time) []Worker {
	workers := make([]Worker, len(ns.Workers))
	for i, w := range ns.Workers {
		workers[i] = Worker{w.Number, WorkerState(w, ns.Reservations, now), w.Node, Time(w.WindowStart), Time(w.Ceiling), Time(w.Written), ""}
		if w.Err != nil {
			workers[i].Error = w.Err.Error()
		}
	}
	return workers
}

// WorkerState returns "unreadable", "held", "reserved", "cooling" or "free".
func WorkerState(w firn.Worker, reservations []firn.Reservation, now time.Time) string {
	switch {
	case w.Err != nil:
		return "unreadable"
	case w.Held:
		return "held"
	case slices.ContainsFunc(reservations, func(r firn.Reservation) bool {
		first, last, _ := r.Workers.Limits()
		return first <= w.Number && w.Number <= last
	}):
		return "reserved"
	case w.Ceiling.After(now):
		return "cooling"
	}
	return "free"
}

// Reservation is a range of workers that no generator claims.
type Reservation struct {
	Workers  string `json:"workers"`
	State    string `json:"state"`
	Grantee  string `json:"grantee"`
	Above    string `json:"above,omitempty"`
	Lowest   string `json:"lowest,omitempty"`
	Database bool   `json:"database,omitempty"`
	Stop     string `json:"stop,omitempty"`
}

// Reservations describes each of reservations. The result is never nil.
func Reservations(reservations []firn.Reservation) []Reservation {
	all := make([]Reservation, len(reservations))
	for i, r := range reservations {
		all[i] = Reservation{Workers: r.Workers.String(), State: "reserved", Grantee: r.Grantee, Above: Time(r.Above), Database: r.Database, Stop: Time(r.Stop)}
		if r.Above.IsZero() {
			all[i].State = "reserving"
		}
	}
	return all
}

func (r Reservation) String() string {
	text := r.Workers + " for " + r.Grantee
	if r.Database {
		text += " (a database's function)"
	}
	if r.Above == "" {
		return text + ", unfinished: holders may still be moving out"
	}
	text += ", after " + r.Above
	if r.Stop != "" {
		text += ", until " + r.Stop
	}
	return text
}
