// Package health gives one account of a namespace on a server: what is wrong,
// what runs out first, and what to do. The status page, /readyz and the metrics
// all read it, so they cannot disagree. It does no I/O.
package health

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/human"
)

// Facts are what a server knows without asking the store.
type Facts struct {
	// Status is the generator's. Idle says that no call has needed one yet.
	Status firn.Status
	Idle   bool
	// RenewalFailing says that the last renewal of its lease failed.
	RenewalFailing bool
	Draining       bool
	// TwoStores says that the server was given a witness.
	TwoStores bool

	// Counters are some of those in use, and Warm those that are kept warm.
	Counters, Warm []counter.Status
	// Cold is nil once each warm counter has had a first block.
	Cold *errcode.Error

	// Loss says how the store may have lost writes, until an operator has recovered.
	Loss string
}

// Level is how bad a finding is.
type Level int

// The levels.
const (
	Good Level = iota
	Warning
	Bad
)

func (l Level) String() string { return [...]string{"good", "warning", "bad"}[l] }

// Finding is one thing that an operator should know.
type Finding struct {
	Level Level
	// Code names it in the metrics. For a server that is unready it is the code of /readyz.
	Code                  string
	Title, Detail, Advice string
}

// The codes of the findings that alert rules look for.
const (
	AwaitsRecovery = "awaits_recovery"
	WitnessUnused  = "witness_unused"
)

// Account is the health of a namespace.
type Account struct {
	// Unready says why callers should go to another server, or is nil.
	Unready *errcode.Error
	// Findings has the worst first, and is never empty.
	Findings []Finding
	// FirstToEnd is what would stop first if the store never answered again, and
	// TimeLeft is when. It is empty if nothing is running.
	FirstToEnd string
	TimeLeft   time.Duration
	// Outage says that the store is not answering now.
	Outage bool
}

const outageAdvice = "Bring the store back, and restart nothing: " +
	"a running server resumes by itself, and a new one cannot start."

// Assess makes the account.
func Assess(f Facts) Account {
	a := Account{Unready: Unready(f), Outage: f.RenewalFailing || f.Status.Coasting}
	a.FirstToEnd, a.TimeLeft = firstToEnd(f)
	if f.Loss != "" {
		a.Findings = append(a.Findings, Finding{
			Bad, AwaitsRecovery, "The store may have lost writes",
			"IDs can repeat until that is dealt with. The cause: " + f.Loss,
			fmt.Sprintf("Run `firn recover --dry-run --namespace %s` with this server's stores. "+
				"It prints the command that recovers.", f.Status.Namespace),
		})
	}
	generator := generatorFinding(f, a.Unready)
	if f.Status.Witness && generator.Advice == outageAdvice {
		generator.Advice += " It needs both the store and the witness, and its log names the one that fails."
	}
	a.Findings = append(a.Findings, generator)
	if f.TwoStores && f.Status.Identity != "" && !f.Status.Witness {
		a.Findings = append(a.Findings, Finding{
			Warning, WitnessUnused, "The witness protects nothing",
			"This server was given two stores, but the namespace has only one of them as a member.",
			"Give both to every process and run `firn witness require`, or take a dropped store out of the settings.",
		})
	}
	a.Findings = append(a.Findings, counterFindings(f.Counters)...)
	slices.SortStableFunc(a.Findings, func(a, b Finding) int { return cmp.Compare(b.Level, a.Level) })
	return a
}

// Unready is the [Account]'s field alone. It needs neither Counters nor Loss.
func Unready(f Facts) *errcode.Error {
	switch {
	case f.Draining:
		return ErrDraining
	case f.Idle:
		return nil
	case f.Status.Identity == "":
		// Even with warm counters: a rollout must not trade a server that has a
		// worker for one that has none.
		return Unopened(f.Status.Err)
	case f.Cold != nil:
		return f.Cold
	case f.Status.Err == nil, livesOnCounters(f):
		return nil
	}
	return errcode.New(errcode.For(f.Status.Err), "%v", f.Status.Err)
}

// ErrDraining refuses what a stopping server cannot begin.
var ErrDraining = errcode.New(errcode.Draining, "this server is shutting down; use another")

// Unopened is the refusal of a generator that has failed to open.
func Unopened(err error) *errcode.Error {
	if errors.Is(err, firn.ErrRetired) || errors.Is(err, firn.ErrWrongStores) {
		return errcode.New(errcode.For(err), "%v", err)
	}
	return errcode.New(errcode.Starting, "%v", err)
}

// livesOnCounters reports whether the generator is stopped by a mere outage,
// which the counters that are kept warm all still outlast.
func livesOnCounters(f Facts) bool {
	if errcode.For(f.Status.Err) != errcode.Fenced || errors.Is(f.Status.Err, firn.ErrSetBack) {
		return false
	}
	anyInHand := false
	for _, c := range f.Warm {
		if c.Strict {
			continue
		}
		if c.InHand == 0 {
			return false
		}
		anyInHand = true
	}
	return anyInHand
}

func generatorFinding(f Facts, unready *errcode.Error) Finding {
	status := f.Status
	switch {
	case unready != nil && unready == f.Cold:
		return Finding{Bad, string(unready.Code), "Not ready", unready.Message, ""}
	case unready != nil:
		return Finding{Bad, string(unready.Code), "Cannot issue IDs", unready.Message, adviceFor(unready.Code, f)}
	case f.Idle:
		return Finding{Good, "idle", "Not in use on this server",
			"The server claims a worker in this namespace when it is first asked for an ID.", ""}
	case status.Err != nil:
		detail := fmt.Sprintf("This server stays ready while its warm counters last, but Snowflake IDs fail: %v",
			status.Err)
		return Finding{Warning, "only_counters", "Issuing only from counters", detail, outageAdvice}
	case status.Coasting:
		detail := fmt.Sprintf("The lease cannot be renewed. IDs stay unique, but their times are %v "+
			"behind the clock, and %s IDs are left.", status.CoastLag.Round(time.Second), human.Grouped(status.InHand))
		return Finding{Warning, "coasting", "Coasting", detail, outageAdvice}
	case f.RenewalFailing:
		return Finding{Warning, "renewal_failing", "The store is not answering",
			"The last renewal of this server's lease failed.", outageAdvice}
	case status.Borrowing:
		detail := fmt.Sprintf("The clock is %v behind the last ID. IDs stay unique, but their times run ahead of it.",
			status.ClockBehind.Round(time.Millisecond))
		return Finding{Warning, "borrowing", "Issuing IDs on borrowed time", detail, clockAdvice}
	}
	return Finding{Good, "ok", "Issuing IDs", "", ""}
}

const clockAdvice = "Correct this machine's clock. The server resumes by itself."

func adviceFor(code errcode.Code, f Facts) string {
	switch {
	case code == errcode.ClockBehind, code == errcode.ClockAhead:
		return clockAdvice
	case code == errcode.Fenced && f.Loss == "" && !errors.Is(f.Status.Err, firn.ErrSetBack):
		return outageAdvice
	case code == errcode.Draining:
		return ""
	}
	return "`firn doctor`, with this server's stores, tells more."
}

// counterFindings names only the first counter that fails, since one cause stops them all.
func counterFindings(counters []counter.Status) []Finding {
	var failing []counter.Status
	for _, c := range counters {
		if c.Err != nil && !errors.Is(c.Err, firn.ErrRetired) {
			failing = append(failing, c)
		}
	}
	if len(failing) == 0 {
		return nil
	}
	first := failing[0]
	finding := Finding{Level: Bad, Code: "counter_stopped", Detail: first.Err.Error()}
	finding.Title = fmt.Sprintf("Counter %s cannot issue", first.Name)
	if len(failing) > 1 {
		finding.Title = fmt.Sprintf("Counter %s and %d more cannot issue", first.Name, len(failing)-1)
	}
	if errors.Is(first.Err, counter.ErrUnavailable) {
		finding.Advice = outageAdvice
	}
	return []Finding{finding}
}

func firstToEnd(f Facts) (what string, left time.Duration) {
	if !f.Idle && f.Status.Err == nil {
		what, left = "Snowflake IDs", f.Status.FenceIn
		if f.Status.Coasting {
			left = f.Status.Lasts
		}
	}
	for _, c := range f.Counters {
		// A counter with nothing in hand, such as a strict one, has no time to count down.
		if c.InHand > 0 && (what == "" || c.Lasts < left) {
			what, left = "counter "+c.Name, c.Lasts
		}
	}
	return what, left
}
