package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// reservationsAdvice covers what no recovery can: a grantee never looks at the store.
const reservationsAdvice = "the store may have forgotten reservations, whose workers generators would then claim; before any starts, run " +
	"`firn sql install` on each database with firn.next(), and `firn workers reserve` for each other reservation that `firn workers` lacks"

type recoveryJSON struct {
	Namespace       string     `json:"namespace"`
	DryRun          bool       `json:"dry_run,omitempty"`
	Witnessed       bool       `json:"witnessed,omitempty"`
	Refilled        string     `json:"refilled,omitempty"`
	ClaimsWaitUntil string     `json:"claims_wait_until,omitempty"`
	Counters        []moveJSON `json:"counters,omitempty"`
	Error           string     `json:"error,omitempty"`
}

type moveJSON struct {
	Name string `json:"name"`
	From int64  `json:"from,string"`
	To   int64  `json:"to,string"`
}

func (a *app) printRecovery(outcomes []recovery, dryRun, asJSON bool) error {
	var objects []recoveryJSON
	var failures []error
	t := table{{"NAMESPACE", stepHeading(dryRun)}}
	for _, o := range outcomes {
		object := recoveryJSON{Namespace: o.namespace, DryRun: dryRun}
		if o.err != nil {
			object.Error = o.err.Error()
			objects, failures = append(objects, object), append(failures, fmt.Errorf("namespace %q: %w", o.namespace, o.err))
			continue
		}
		if object.Refilled = o.refilled; o.refilled != "" {
			t.add(o.namespace, "the empty "+o.refilled+" takes the place of the one that was lost")
		}
		if object.Witnessed = o.plan.Witnessed; object.Witnessed {
			t.add(o.namespace, "each store gets what only the other has")
		}
		if until := o.plan.ClaimsWaitUntil; until != 0 {
			object.ClaimsWaitUntil = until.String()
			t.add(o.namespace, "new claims wait until "+until.String())
		}
		for _, move := range o.plan.Counters {
			object.Counters = append(object.Counters, moveJSON(move))
			t.add(o.namespace, fmt.Sprintf("counter %s skips from %d to %d", move.Name, move.From, move.To))
		}
		objects = append(objects, object)
	}
	var err error
	switch {
	case asJSON:
		err = printJSON(a.stdout, objects...)
	case len(t) > 1:
		err = t.print(a.stdout)
	}
	if slices.ContainsFunc(outcomes, func(o recovery) bool { return o.err == nil && !o.plan.Witnessed }) {
		a.console.say(reservationsAdvice)
	}
	if len(failures) > 0 {
		failures = append(failures, fmt.Errorf("%d of %s cannot be recovered as things are", len(failures), plural(int64(len(outcomes)), "namespace")))
	}
	return cmp.Or(errors.Join(failures...), err)
}

func stepHeading(dryRun bool) string {
	if dryRun {
		return "PLAN (nothing is changed)"
	}
	return "DONE"
}
