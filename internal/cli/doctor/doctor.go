// Package doctor compares a set-up with the recommended one. It only reads.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/backend/secretfile"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/store"
)

// timeout bounds the requests for one store, or for the namespace.
const timeout = 10 * time.Second

// Level says how much a finding matters.
type Level string

// The levels.
const (
	// OK is a check that has passed.
	OK Level = "ok"
	// Advice is a departure from the recommended set-up, which may be meant.
	Advice Level = "advice"
	// Problem is something that stops IDs or lets them repeat, now or soon.
	Problem Level = "problem"
)

// Finding is the outcome of one check. All but those that are [OK] have a remedy.
type Finding struct {
	Level  Level  `json:"level"`
	Topic  string `json:"topic"`
	Text   string `json:"finding"`
	Remedy string `json:"remedy,omitempty"`
}

// Setup is what the generators and servers are given.
type Setup struct {
	// Store may be a store with its witness. Names has their URLs, without secrets.
	Store store.Store
	Names [2]string
	// Config names its namespace.
	Config      firn.Config
	CallersFile string
	// TrustStore says that a shared store is meant to have no witness.
	TrustStore bool
}

type exam struct {
	Setup
	findings []Finding
}

func (e *exam) add(level Level, topic, remedy, format string, args ...any) {
	e.findings = append(e.findings, Finding{level, topic, fmt.Sprintf(format, args...), remedy})
}

func (e *exam) ok(topic, format string, args ...any) { e.add(OK, topic, "", format, args...) }

func (e *exam) now() time.Time {
	if e.Config.Now != nil {
		return e.Config.Now()
	}
	return time.Now()
}

// Examine runs every check that it can. A store that cannot be read is a finding.
func Examine(ctx context.Context, setup Setup) []Finding {
	e := &exam{Setup: setup}
	var sides []side
	for i, st := range replica.Sides(setup.Store) {
		sides = append(sides, e.visit(ctx, i, st))
	}
	// One store can still tell of the namespace while the other is down.
	readable := setup.Store
	if down := slices.IndexFunc(sides, side.isDown); down >= 0 {
		if readable = nil; len(sides) == 2 && sides[1-down].err == nil {
			readable = sides[1-down].store
		}
	}
	var state state
	if readable != nil {
		state = e.read(ctx, readable)
	}

	// A witness makes up for the losses of one store, so one of the two must keep its writes.
	covered := state.view.Witnessed() && slices.ContainsFunc(sides, side.keepsWrites)
	for _, s := range sides {
		e.checkStore(s, state.view, covered)
	}
	if readable != nil {
		e.checkClock(sides, state)
		e.checkNamespace(sides, state)
	}
	e.checkSettings()
	return e.findings
}

func (e *exam) checkSettings() {
	if e.Config.OnOutage == firn.Coast {
		e.ok("settings", "generators coast through an outage")
	} else {
		e.add(Advice, "settings", "give every generator --on-outage coast", "an outage of a store stops IDs within one TTL")
	}
	if e.CallersFile == "" {
		e.add(Advice, "callers", "if you run `firn serve`, make a file with `firn callers add` and give it as --callers", "the service's callers have no rights or quotas of their own")
		return
	}
	text, err := secretfile.Read(e.CallersFile)
	if err == nil {
		_, err = callers.Parse(text, nil)
	}
	if err != nil {
		e.add(Problem, "callers", "mend the file until `firn callers check` passes", "%s: %v", e.CallersFile, err)
		return
	}
	e.ok("callers", "%s is valid", e.CallersFile)
}
