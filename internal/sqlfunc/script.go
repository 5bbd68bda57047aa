// Package sqlfunc writes and installs the SQL functions that issue IDs inside
// PostgreSQL, that read them there and in MySQL, and that give gapless numbers.
//
// firn.next() reads the open tick and its worker from one sequence, then draws
// an ID from a second, and keeps it if it has that tick and worker. Opening a
// tick takes a lock, and sets the second sequence before the first. Each tick is
// opened once, so a draw that follows the read and lies inside the tick is the
// only one of its value, however far other callers have counted past it.
//
// A tick is open only for the run of the server that opened it, so a copy or a
// clone must open its own. Opening is where the stop time and the database's
// location are checked, and where a new run draws its worker from the pool.
//
// A term is one pool of workers in one era. Each has sequences of its own, so a
// call that began in an older definition of the function cannot use time that
// was granted to a newer one.
package sqlfunc

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/text/numfmt"
)

// These are part of the stored format.
const (
	format = 2
	// The keys of the advisory locks start with "firn" in ASCII.
	tickLock    int64 = 0x6669726e_00000001
	installLock int64 = 0x6669726e_00000002
	slotBits          = 10
)

// MaxWorkers is the most workers that one database can draw from.
const MaxWorkers = 1 << slotBits

// maxSkew is how long after a cut-over a database's clock may still be before it.
const maxSkew = time.Hour

// serverStart is when the server started, in Unix microseconds.
const serverStart = `(extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint`

//go:embed sql/*.sql
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"text":        literal,
	"format":      func() int { return format },
	"serverStart": func() string { return serverStart },
	"tickLock":    func() int64 { return tickLock },
	"installLock": func() int64 { return installLock },
	"slotBits":    func() int { return slotBits },
	"maxPattern":  func() int { return numfmt.MaxPatternLen },
	"maxScope":    func() int { return numfmt.MaxScopeLen },
	"eraColumns": func() []string {
		return strings.Fields(`until_ms epoch_ms tick_ms time_shift
			worker_shift worker_mask sequence_shift sequence_mask`)
	},
	"newestFirst": func(eras []era) []era {
		eras = slices.Clone(eras)
		slices.Reverse(eras)
		return eras
	},
}).ParseFS(files, "sql/*.sql"))

var unplain = regexp.MustCompile(`[^\w.:-]`)

// literal quotes text that means the same in every dialect, comment and dollar quote.
func literal(text string) (string, error) {
	if unplain.MatchString(text) {
		return "", fmt.Errorf("%q cannot stand in a script", text)
	}
	return "'" + text + "'", nil
}

// Migration returns a script that needs no store, and suits every database that uses a layout.
func Migration(dialect sqldb.Dialect, l layout.Layout) (string, error) {
	s := newScript(record.Settings{Eras: []record.Era{{Layout: l}}})
	if dialect == sqldb.MySQL {
		return render("mysql migration", s)
	}
	return render("migration", s)
}

// script is what the templates are filled with.
type script struct {
	Identity string
	Revision int64
	// Layout is the last era's.
	Layout layout.Layout
	Eras   []era
	// Sandbox is what firn.sandbox() sets up.
	Sandbox issuer
	// Issuer is nil for a database that gets no workers.
	Issuer *issuer
}

// fields is a layout in plain numbers.
type fields struct {
	Epoch, Tick                           int64
	TimeShift, WorkerShift, SequenceShift uint8
	WorkerMask, SequenceMask              int
}

// era has the IDs above Above, and is where a search for a time up to Until starts.
type era struct {
	fields
	Above, Until int64
}

// issuer is firn.next() for one reservation, or for a sandbox.
type issuer struct {
	// Pool names the sequence that remembers which worker was drawn last.
	Pool string
	// AtHome is an SQL condition that is false in a copy of the database.
	AtHome string
	// Terms has the oldest first.
	Terms []term
}

// term lets some workers of one era issue the ticks above AboveTick, up to the time Until.
type term struct {
	fields
	ID, Pool, AtHome string
	Layout           layout.Layout
	Workers          layout.Range
	AboveTick, Until int64
	// Ends says that another term follows.
	Ends bool
}

// Slots is how many workers a run draws from.
func (t term) Slots() int { return min(t.Workers.Size(), MaxWorkers) }

// Step is the distance between one worker's IDs within a tick.
func (t term) Step() int64 { return 1 << t.SequenceShift }

// NotSequence has the bits of an ID that hold its tick and its worker.
func (t term) NotSequence() int64 { return ^(int64(t.SequenceMask) << t.SequenceShift) }

// WorkerField has the bits of an ID that hold its worker.
func (t term) WorkerField() int64 { return int64(t.WorkerMask) << t.WorkerShift }

// Scatter masks the count at which a tick starts.
func (t term) Scatter() int { return t.SequenceMask >> 2 }

func newFields(l layout.Layout) fields {
	return fields{
		Epoch: int64(l.Epoch), Tick: int64(l.TickMillis),
		TimeShift: l.TimeShift(), WorkerShift: l.WorkerShift(), SequenceShift: l.SequenceShift(),
		WorkerMask: l.Workers() - 1, SequenceMask: l.Sequences() - 1,
	}
}

func newScript(set record.Settings) script {
	s := script{Identity: set.Identity, Revision: set.Revision, Layout: set.Last().Layout}
	s.Sandbox = newSandbox(set.Last())
	for i, e := range set.Eras {
		l := e.Layout
		until := l.End() - 1
		if i+1 < len(set.Eras) {
			next := set.Eras[i+1]
			until = l.Finish(min(layout.Tick(next.Above>>l.TimeShift()), l.LastTick()))
			if next.Live {
				until = min(until, next.Start)
			}
		}
		s.Eras = append(s.Eras, era{newFields(l), e.Above, int64(until)})
	}
	s.Eras[0].Above = -1 // IDs below a floor are read by the first layout.
	return s
}

// reservation finds a database's in an era.
func reservation(e record.Era, name string) (record.Reservation, bool) {
	for _, r := range e.Reservations {
		if r.Database && r.For == name && r.Ended == 0 {
			return r, true
		}
	}
	return record.Reservation{}, false
}

// newIssuer returns the function of a database at a location, with no stop time.
func newIssuer(set record.Settings, name, location string, now layout.Millis) (*issuer, error) {
	if r, ok := reservation(set.Last(), name); !ok || r.Stop != 0 {
		return nil, fmt.Errorf("another command changed the reservation %q meanwhile; run this again", name)
	}
	quoted, err := literal(location)
	if err != nil {
		return nil, err
	}
	is := &issuer{Pool: "firn.pool_" + digest(set.Identity, name), AtHome: "firn.location() = " + quoted}
	for _, t := range set.Terms(now.Add(-maxSkew)) {
		if r, ok := reservation(t.Era, name); ok {
			is.addTerm(t, r)
		}
	}
	return is, nil
}

// newSandbox takes the worker below the middle. Databases get theirs from the
// top, so a sandboxed copy does not repeat the original's IDs.
func newSandbox(e record.Era) issuer {
	is := issuer{
		Pool:   "firn.pool_sandbox",
		AtHome: "pg_sequence_last_value('firn.sandboxed') = 'firn.state'::regclass::oid::bigint",
	}
	worker := (e.Layout.Workers() - 1) / 2
	for _, r := range slices.Backward(slices.SortedFunc(slices.Values(e.Reservations), byFirstWorker)) {
		if r.Workers.Has(worker) {
			worker = max(r.Workers.First-1, 0)
		}
	}
	workers := layout.Range{First: worker, Last: worker}
	is.addTerm(record.Term{Era: e, Until: layout.MaxMillis}, record.Reservation{Workers: workers})
	return is
}

func byFirstWorker(a, b record.Reservation) int { return a.Workers.First - b.Workers.First }

func (is *issuer) addTerm(t record.Term, r record.Reservation) {
	l := t.Layout
	first := max(l.TickAt(max(r.Above, t.From, 0))+1, l.FirstTickAbove(t.Floor), 1)
	is.Terms = append(is.Terms, term{
		fields: newFields(l), Layout: l, Workers: r.Workers, Pool: is.Pool, AtHome: is.AtHome,
		ID:        digest(is.Pool, l, t.Above, r.Workers),
		AboveTick: int64(min(first-1, l.LastTick())),
		Until:     int64(min(t.Until, l.End()-1)),
		Ends:      t.Until != layout.MaxMillis,
	})
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return fmt.Sprintf("%x", sum[:6])
}

func render(name string, data any) (string, error) {
	var text strings.Builder
	err := templates.ExecuteTemplate(&text, name, data)
	return text.String(), err
}
