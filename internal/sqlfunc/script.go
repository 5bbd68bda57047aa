// Package sqlfunc writes and installs the SQL functions that issue IDs inside
// PostgreSQL, and that read them there and in MySQL.
//
// firn.next() draws from a sequence whose high bits are the open tick and whose
// low bits count. Opening a tick takes a lock, and is where the stop time and
// the database's identity are checked. Each term, which is one worker in one
// era, has sequences of its own, so a call that began in an older definition of
// the function cannot use time that was granted to a newer one.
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
)

// These are part of the stored format.
const (
	format = 1
	// The keys of the advisory locks start with "firn" in ASCII.
	tickLock    int64 = 0x6669726e_00000001
	installLock int64 = 0x6669726e_00000002
	// A cursor counts in countBits, and a count from spent on is never an ID.
	// The million counts between the two absorb the callers that wait for a tick.
	countBits = 20
	spent     = 1 << 16
	// lastMillis is the last time that fits a cursor, in the year 2248.
	lastMillis layout.Millis = 1<<(63-countBits) - 1
)

// maxSkew is how long after a cut-over a database's clock may still be before it.
const maxSkew = time.Hour

//go:embed *.sql
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"text":        literal,
	"format":      func() int { return format },
	"serverStart": func() string { return serverStart },
	"tickLock":    func() int64 { return tickLock },
	"installLock": func() int64 { return installLock },
	"countBits":   func() int { return countBits },
	"countMask":   func() int { return 1<<countBits - 1 },
	"spent":       func() int { return spent },
	"eraColumns": func() []string {
		return strings.Fields("until_ms epoch_ms tick_ms time_shift worker_shift worker_mask sequence_shift sequence_mask")
	},
	"newestFirst": func(eras []era) []era {
		eras = slices.Clone(eras)
		slices.Reverse(eras)
		return eras
	},
}).ParseFS(files, "*.sql"))

var unplain = regexp.MustCompile(`[^\w.:-]`)

// literal quotes text that means the same in every dialect, comment and dollar quote.
func literal(text string) (string, error) {
	if unplain.MatchString(text) {
		return "", fmt.Errorf("%q cannot stand in a script", text)
	}
	return "'" + text + "'", nil
}

// script is what the templates are filled with.
type script struct {
	Namespace, Identity string
	Revision, LastAbove int64
	Eras                []era
	// Issuer is nil for a script that only reads IDs.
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

// issuer is firn.next() for one database.
type issuer struct {
	// Name is the reservation's. Database, Place and Started are as in [site].
	Name, Database, Place string
	Started               int64
	// Worker is the reservation's in the last era.
	Worker int
	// Replaces is the reservation that the database had when the script was made,
	// and ReplacedStands says that its worker was still the database's.
	Replaces         string
	ReplacesRevision int64
	ReplacedStands   bool
	Terms            []term
}

// term lets one worker of one era issue the times above Above and up to Until.
type term struct {
	fields
	ID, Layout               string
	Worker, PerTick, Scatter int
	WorkerBits, Above, Until int64
	// Ends says that another term follows.
	Ends bool
}

func newFields(l layout.Layout) fields {
	return fields{int64(l.Epoch), int64(l.TickMillis), l.TimeShift(), l.WorkerShift(), l.SequenceShift(), l.Workers() - 1, l.Sequences() - 1}
}

func newScript(namespace string, set record.Settings) script {
	s := script{Namespace: namespace, Identity: set.Identity, Revision: set.Revision, LastAbove: set.Last().Above}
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

// newTerms returns the terms of a database that has no stop time, oldest first.
func newTerms(set record.Settings, name string, now layout.Millis) ([]term, error) {
	if r, ok := reservation(set.Last(), name); !ok || r.Stop != 0 || r.Token != "" {
		return nil, fmt.Errorf("another command changed the reservation %q meanwhile; run this again", name)
	}
	var terms []term
	for _, t := range set.Terms(now.Add(-maxSkew)) {
		r, ok := reservation(t.Era, name)
		if !ok {
			continue
		}
		l, worker := t.Layout, r.Workers.First
		first := max(l.TickAt(max(r.Above, t.From, 0))+1, l.FirstTickAbove(t.Floor), 1)
		perTick := min(l.Sequences(), spent)
		terms = append(terms, term{
			fields: newFields(l), Layout: l.String(), Worker: worker, WorkerBits: int64(worker) << l.WorkerShift(),
			ID:      fmt.Sprintf("%d_%s", worker, digest(fmt.Sprintf("%s %s %v %d %d %d", set.Identity, name, l, t.Above, worker, int64(r.Above)))),
			PerTick: perTick, Scatter: max(perTick/4-1, 0),
			Above: int64(l.Start(first) - 1), Until: int64(min(t.Until, l.End()-1, lastMillis)),
			Ends: t.Until != layout.MaxMillis,
		})
	}
	return terms, nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}

func (s script) render(dialect sqldb.Dialect) (string, error) {
	file := "postgres.sql"
	if dialect == sqldb.MySQL {
		file = "mysql.sql"
	}
	var text strings.Builder
	err := templates.ExecuteTemplate(&text, file, s)
	return text.String(), err
}
