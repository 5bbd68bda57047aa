package doctor

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/sqlfunc"
)

const (
	databaseTopic = "database"
	install       = "run `firn sql install` on it"
	forget        = "only if that database is gone, with its standbys and clones, run `firn sql forget %s`"
)

// ExamineDatabases checks the databases that the namespace knows, and those that are given.
func ExamineDatabases(ctx context.Context, setup Setup, databases []sqlfunc.Database) []Finding {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	e := &exam{Setup: setup}
	target := admin.Target{
		Host: host.NewSystem(), Store: setup.Store, Namespace: setup.Config.Namespace,
		Logger: slog.New(slog.DiscardHandler),
	}
	view, _, err := target.Inspect(ctx)
	if err != nil {
		return nil // Examine reports it.
	}
	var seen []string
	for i, db := range databases {
		status, err := db.Status(ctx)
		if err != nil {
			e.add(Problem, databaseTopic, "check its URL, or "+install, "database %d of %d: %v", i+1, len(databases),
				err)
			continue
		}
		if status.Kind == sqlfunc.Issuer || status.Kind == sqlfunc.Reader {
			seen = append(seen, status.Name)
		}
		e.checkDatabase(view.Settings, status)
	}
	e.checkOtherDatabases(view.Settings, seen, len(databases) > 0)
	return e.findings
}

func (e *exam) checkDatabase(set record.Settings, s sqlfunc.Status) {
	problem := func(remedy, format string, args ...any) {
		e.add(Problem, databaseTopic, remedy, "%q %s", s.Database, fmt.Sprintf(format, args...))
	}
	all := databaseReservations(set)
	at := slices.IndexFunc(all, func(r record.Reservation) bool { return r.For == s.Name })
	switch {
	case s.Kind == sqlfunc.Uninstalled:
		problem(install, "is not installed")
	case s.Kind == sqlfunc.Outdated:
		problem(install, "has an earlier release's functions, so a clone of its disk would repeat its IDs")
	case s.Kind == sqlfunc.Copy:
		problem(install, "was copied, restored or upgraded, so firn.next() fails")
	case s.Kind == sqlfunc.Sandbox:
		problem("if it is production, "+install, "is a sandbox, whose IDs other generators may repeat")
	case s.Namespace != set.Identity:
		problem("check --store and --namespace", "has the functions of another namespace")
	case s.Kind == sqlfunc.Issuer && at < 0:
		problem(install+" at once", "has workers that the namespace no longer reserves for %q", s.Name)
	case s.Stopping:
		problem("run `firn sql stop` again, and then `firn sql install`",
			"has a stop that is running, or was interrupted")
	case s.Kind == sqlfunc.Issuer && s.Until < s.Now:
		problem(install, "has stopped: firn.next() has failed since %v", s.Until)
	case s.Kind == sqlfunc.Issuer && (all[at].Stop != 0 || s.Until < set.Last().Layout.End()-1):
		problem(install, "has a stop time: firn.next() fails after %v", cmp.Or(all[at].Stop, s.Until))
	case s.EraAbove != set.Last().Above:
		problem(install, "does not know the namespace's latest layout, and misdates its IDs")
	case s.Kind == sqlfunc.Issuer:
		e.ok(databaseTopic, "%q issues IDs on the workers %v, as %q", s.Database, all[at].Workers, s.Name)
	case !slices.Contains(set.Readers, s.Name):
		problem(install, "is not among the namespace's readers, so a change of layout would not wait for it")
	default:
		e.ok(databaseTopic, "%q reads IDs, as %q", s.Database, s.Name)
	}
}

// checkOtherDatabases reports what the store says of the databases that did not answer for themselves.
func (e *exam) checkOtherDatabases(set record.Settings, seen []string, someGiven bool) {
	all := databaseReservations(set)
	for _, r := range all {
		alike := slices.ContainsFunc(all, func(other record.Reservation) bool {
			return other.For != r.For && sqlfunc.Label(other.For) == sqlfunc.Label(r.For)
		})
		remedy := fmt.Sprintf(forget, r.For)
		switch {
		case slices.Contains(seen, r.For):
		case r.Stop != 0 && r.Stop < layout.At(e.now()):
			e.add(Problem, databaseTopic, install+"; or, "+remedy, "firn.next() of %q has failed since its stop at %v",
				r.For, r.Stop)
		case r.Stop != 0:
			e.add(Problem, databaseTopic, install, "firn.next() of %q has a stop time, and fails after %v", r.For,
				r.Stop)
		case someGiven:
			e.add(Advice, databaseTopic, remedy, "no database that was given has the workers %v of %q, "+
				"which hold up a change of layout", r.Workers, r.For)
		case alike:
			e.add(Advice, databaseTopic, "name each database with --database, to see which reservations are in use",
				"%q shares its label with another reservation, so one may be left from a restore or an upgrade", r.For)
		default:
			e.ok(databaseTopic, "the workers %v are reserved for %q", r.Workers, r.For)
		}
	}
	for _, name := range set.Readers {
		if !slices.Contains(seen, name) {
			e.ok(databaseTopic, "%q reads IDs, so a change of layout waits for it", name)
		}
	}
}

func databaseReservations(set record.Settings) []record.Reservation {
	return slices.DeleteFunc(slices.Clone(set.Last().Reservations), func(r record.Reservation) bool {
		return !r.Database || r.Ended != 0
	})
}
