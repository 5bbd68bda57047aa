package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/firnid/firn/internal/core/admin"
)

// reservationsAdvice covers what no recovery can: a grantee never looks at the store.
const reservationsAdvice = "the store may have forgotten reservations, whose workers generators would then claim; " +
	"before any starts, run `firn sql install` on each database with firn.next(), " +
	"and `firn workers reserve` for each other reservation that `firn workers` lacks"

type recoveryJSON struct {
	Namespace       string     `json:"namespace"`
	DryRun          bool       `json:"dry_run,omitempty"`
	Witnessed       bool       `json:"witnessed,omitempty"`
	Refilled        string     `json:"refilled,omitempty"`
	Merged          bool       `json:"merged,omitempty"`
	ClaimsWaitUntil string     `json:"claims_wait_until,omitempty"`
	Counters        []moveJSON `json:"counters,omitempty"`
	Undecided       []string   `json:"undecided,omitempty"`
	Error           string     `json:"error,omitempty"`
}

type moveJSON struct {
	Name string `json:"name"`
	From int64  `json:"from,string"`
	To   int64  `json:"to,string"`
}

func describeRecovery(o recovery, dryRun bool) recoveryJSON {
	object := recoveryJSON{Namespace: o.namespace, DryRun: dryRun, Undecided: o.plan.Undecided}
	if o.err != nil {
		object.Error = o.err.Error()
	}
	if !o.hasSteps {
		return object
	}
	object.Witnessed, object.Merged = o.plan.Witnessed, o.plan.Merges
	object.Refilled = strings.TrimPrefix(o.plan.Replaces, "the ")
	if until := o.plan.ClaimsWaitUntil; until != 0 {
		object.ClaimsWaitUntil = until.String()
	}
	for _, move := range o.plan.Counters {
		object.Counters = append(object.Counters, moveJSON(move))
	}
	return object
}

// steps returns the lines of the table for one namespace.
func (r recoveryJSON) steps() (steps []string) {
	if r.Refilled != "" {
		steps = append(steps, "the "+r.Refilled+" takes the place of the one that was lost, which is refused from then on")
	}
	if r.Merged {
		steps = append(steps, "what was changed in one store alone is merged into both")
	}
	if r.Witnessed {
		steps = append(steps, "each store gets what only the other has")
	}
	if r.ClaimsWaitUntil != "" {
		steps = append(steps, "new claims wait until "+r.ClaimsWaitUntil)
	}
	for _, move := range r.Counters {
		if move.From == move.To {
			steps = append(steps, fmt.Sprintf("counter %s goes on after %d", move.Name, move.To))
		} else {
			steps = append(steps, fmt.Sprintf("counter %s skips from %d to %d", move.Name, move.From, move.To))
		}
	}
	return steps
}

func (a *app) printRecovery(outcomes []recovery, r admin.Recovery, asJSON bool) error {
	var objects []recoveryJSON
	var failures []error
	t := table{{"NAMESPACE", stepHeading(r.DryRun)}}
	for _, o := range outcomes {
		object := describeRecovery(o, r.DryRun)
		objects = append(objects, object)
		for _, step := range object.steps() {
			t.add(o.namespace, step)
		}
		if o.err != nil {
			failures = append(failures, fmt.Errorf("namespace %q: %w", o.namespace, o.err))
		}
	}
	var err error
	switch {
	case asJSON:
		err = printJSON(a.stdout, objects...)
	case len(t) > 1:
		err = t.print(a.stdout)
	case len(failures) == 0 && !r.DryRun:
		a.console.say("done, and no counter had to move")
	}

	for _, o := range outcomes {
		a.sayNextCommand(o, r)
	}
	if slices.ContainsFunc(outcomes, func(o recovery) bool { return o.hasSteps && o.plan.ClaimsWaitUntil != 0 }) {
		a.console.say(reservationsAdvice)
	}
	if len(failures) > 0 {
		namespaces := plural(int64(len(outcomes)), "namespace")
		failures = append(failures, fmt.Errorf("%d of %s cannot be recovered as things are", len(failures), namespaces))
	}
	return cmp.Or(errors.Join(failures...), err)
}

// sayNextCommand gives the commands that finish a recovery. A number is left as a word, so that none is pasted unread.
func (a *app) sayNextCommand(o recovery, r admin.Recovery) {
	command := recoverCommandLine(o.namespace, r)
	if len(o.plan.Undecided) == 0 {
		if r.DryRun && o.err == nil {
			a.console.say("to do that, run with the same stores: " + command)
		}
		return
	}
	const mostNamed = 8
	withNumbers := command
	for _, name := range withoutKeys(o.plan.Undecided, mostNamed) {
		withNumbers += fmt.Sprintf(" --highest-counter '%s=HIGHEST'", name)
	}
	a.console.say(fmt.Sprintf("say what is true of %s in namespace %q, with the same stores",
		plural(int64(len(o.plan.Undecided)), "counter"), o.namespace))
	a.console.say("  if you can find the highest numbers in use: " + withNumbers)
	a.console.say("  if they lost nothing, as in a synchronous failover or since their own recovery: " + command + " --nothing-lost")
	a.console.say("  if you cannot know: " + command + " --guess")
}

func stepHeading(dryRun bool) string {
	if dryRun {
		return "PLAN (nothing is changed)"
	}
	return "DONE"
}
