package sqlfunc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// drainTime is how long transactions from before an install may go on with the workers that it replaced.
const drainTime = 30 * time.Second

// Database is an open database of either dialect.
type Database struct {
	*sql.DB
	Dialect sqldb.Dialect
}

// Options say what an install is to change. The zero value keeps what the database has.
type Options struct {
	// Label starts the name under which the namespace knows the database. A new one takes new workers.
	Label string
	// Workers is the size of the pool, or zero for the installed or the usual one.
	Workers int
	// ReadOnly installs only the functions that read IDs.
	ReadOnly bool
}

// Result is what an install did.
type Result struct {
	// Name is the reservation's or the reader's.
	Name string
	// Reader says that the database got no workers.
	Reader  bool
	Workers layout.Range
	// Replaced is a reservation that this database had and no longer uses, which is still in force.
	Replaced string
	// GivenBack are the reservations of databases that this one was restored over.
	GivenBack []string
	// Alike are other reservations with the same label.
	Alike []string
}

// Install gives a database its functions. PostgreSQL also gets workers, unless it is to read only.
func Install(ctx context.Context, target admin.Target, db Database, opt Options) (Result, error) {
	view, _, err := target.Inspect(ctx)
	if err != nil {
		return Result{}, err
	}
	if db.Dialect == sqldb.MySQL {
		return installMySQL(ctx, target, db.DB, view.Settings, opt)
	}
	s, err := prepare(ctx, db.DB, view.Settings, opt)
	if err != nil {
		return Result{}, err
	}
	if opt.ReadOnly || opt.Workers == 0 && s.atHome() && s.Reader != "" {
		return installReader(ctx, target, db.DB, s, opt)
	}
	return installIssuer(ctx, target, db.DB, s, view.Settings, opt)
}

// prepare brings the schema to today's format, unless the database does not suit the namespace.
func prepare(ctx context.Context, db *sql.DB, set record.Settings, opt Options) (s site, err error) {
	if s, err = survey(ctx, db); err != nil {
		return s, err
	}
	if !s.mayInstall {
		return s, fmt.Errorf("this role may not create the schema firn in %q, or objects in it; "+
			"connect as the database's owner", s.database)
	}
	err = locked(ctx, db, func(tx *sql.Tx) error {
		if err := run(ctx, tx, "prepare", nil); err != nil {
			return fmt.Errorf("creating the schema firn: %w", err)
		}
		var stored int
		err := tx.QueryRowContext(ctx, `SELECT coalesce(max(format), 0) FROM firn.installation`).Scan(&stored)
		if err != nil {
			return err
		}
		if stored > format {
			return fmt.Errorf("the schema firn has format %d, and this release knows %d; use a later one", stored,
				format)
		}
		if s, err = survey(ctx, tx); err != nil {
			return err
		}
		return s.suits(ctx, tx, set, opt)
	})
	return s, err
}

// suits refuses a namespace under which the database's IDs would be misread, or could come again.
func (s site) suits(ctx context.Context, tx *sql.Tx, set record.Settings, opt Options) error {
	switch {
	case s.hasWorkers() && opt.ReadOnly:
		return fmt.Errorf("the database has the workers of %q, so it cannot be one that only reads", s.Name)
	case s.hasWorkers() && s.Stopping:
		return errors.New("`firn sql stop` is running on this database, or was interrupted; " +
			"let it finish, or run it again, and then run this")
	case s.Namespace == set.Identity && s.EraAbove > set.Last().Above:
		return errors.New("the database knows a later layout than the namespace, " +
			"so the store may have been restored; " +
			"run `firn recover` and `firn sql stop`, make that change of layout again, and then run this")
	case s.Namespace == set.Identity:
		return nil
	case s.Namespace != "" && opt.Label == "":
		return errors.New("the database has the functions of another namespace; check --store and --namespace, " +
			"or give --name to move a test or staging database to this one")
	}

	// A migration may have been printed for any of the namespace's layouts.
	for _, e := range set.Eras {
		alike, err := readsAs(ctx, tx, e.Layout)
		if err != nil || alike && (s.Namespace == "" || len(set.Eras) == 1 && s.EraAbove == 0) {
			return err
		}
	}
	return fmt.Errorf("the database reads its IDs by other layouts than the namespace, which has %s, so new IDs could "+
		"fall below old ones; check --store and --namespace, and the --layout of its migration",
		set.Last().Layout.Describe())
}

// readsAs reports whether the database's functions, if it has any, read an ID as a layout does.
func readsAs(ctx context.Context, tx *sql.Tx, l layout.Layout) (alike bool, err error) {
	var missing bool
	if err := tx.QueryRowContext(ctx, `SELECT to_regproc('firn.time') IS NULL`).Scan(&missing); err != nil || missing {
		return missing, err
	}
	// With its worker's bits set and those of its sequence clear, the ID shows where each field lies.
	tick, worker := min(l.LastTick(), 1_000_003), l.Workers()-1
	id := l.Lowest(tick) | int64(worker)<<l.WorkerShift()
	err = tx.QueryRowContext(ctx, `SELECT round(extract(epoch FROM firn.time($1)) * 1000) = $2::bigint
		AND firn.worker($1) = $3 AND firn.sequence($1) = 0`, id, int64(l.Start(tick)), worker).Scan(&alike)
	return alike, err
}

func installIssuer(ctx context.Context, target admin.Target, db *sql.DB, s site, before record.Settings,
	opt Options) (Result, error) {
	grant, err := s.reserve(ctx, target, opt)
	if err != nil {
		return Result{}, err
	}
	set := grant.Namespace.Settings
	sc := newScript(set)
	if sc.Issuer, err = newIssuer(set, grant.For, s.location, s.now); err != nil {
		return Result{}, err
	}
	next := state{Name: grant.For, Workers: grant.Workers, Pool: sc.Issuer.Pool}
	for _, t := range sc.Issuer.Terms {
		next.Terms = append(next.Terms, t.ID)
	}
	if err := s.apply(ctx, db, set, sc, next); err != nil {
		return Result{}, fmt.Errorf("the workers %v are reserved as %q, but not installed: %w", grant.Workers,
			grant.For, err)
	}

	result := Result{Name: grant.For, Workers: grant.Workers}
	replaced := s.hasWorkers() && s.Name != grant.For
	if _, stands := reservation(set.Last(), s.Name); replaced && stands {
		result.Replaced = s.Name
	}
	if err := retire(ctx, db, replaced); err != nil {
		return result, fmt.Errorf("the new workers are installed, but the old ones may still be in use; "+
			"run this again: %w", err)
	}
	if s.atHome() && s.Reader != "" {
		if _, err := target.SetReader(ctx, s.Reader, false); err != nil {
			return result, err
		}
	}
	return result, s.tidy(ctx, target, db, before, &result)
}

// apply replaces the functions, unless another install or a stop has come since the survey.
func (s site) apply(ctx context.Context, db *sql.DB, set record.Settings, sc script, next state) error {
	next.Namespace, next.EraAbove, next.Location = set.Identity, set.Last().Above, s.location
	if next.Terms == nil {
		next.Terms = []string{}
	}
	return locked(ctx, db, func(tx *sql.Tx) error {
		current, err := survey(ctx, tx)
		if err != nil {
			return err
		}
		if current.Serial != s.Serial || current.location != s.location || current.server != s.server {
			return errors.New("another install, a stop or a restart overtook this one; " +
				"run it again if it is still wanted")
		}
		if err := run(ctx, tx, "install", sc); err != nil {
			return err
		}
		return next.write(ctx, tx)
	})
}

// retire stops what firn.next() no longer uses. A statement keeps the function
// that it began with, so with drain it first lets the running ones end.
func retire(ctx context.Context, db *sql.DB, drain bool) error {
	if drain {
		if err := awaitTransactions(ctx, db); err != nil {
			return err
		}
	}
	return locked(ctx, db, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `SELECT firn.retire()`); err != nil {
			return err
		}
		return run(ctx, tx, "drop format 1", nil)
	})
}

// awaitTransactions waits up to drainTime for the database's present transactions to end.
func awaitTransactions(ctx context.Context, db *sql.DB) error {
	const running = `FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'virtualxid' AND granted
		AND datname = current_database() AND usesysid IS NOT NULL AND pid <> pg_backend_pid()`
	var ids string
	err := db.QueryRowContext(ctx, `SELECT coalesce(array_agg(virtualxid), '{}')::text `+running).Scan(&ids)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(drainTime); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var left int
		err := db.QueryRowContext(ctx, `SELECT count(*) `+running+` AND virtualxid = ANY ($1::text::text[])`,
			ids).Scan(&left)
		if err != nil || left == 0 {
			return err
		}
	}
	return nil
}

// tidy gives back the reservations of databases that this one was restored over,
// and notes the others with its label. The settings are from before the install,
// so they hold no reservation of a later one.
func (s site) tidy(ctx context.Context, target admin.Target, db *sql.DB, before record.Settings, result *Result) error {
	own := parseName(result.Name)
	for _, r := range before.Last().Reservations {
		other := parseName(r.For)
		if !r.Database || r.Ended != 0 || r.For == result.Name || r.For == result.Replaced || other.label != own.label {
			continue
		}
		gone, err := s.supplants(ctx, db, other)
		if err != nil {
			return err
		}
		if !gone {
			result.Alike = append(result.Alike, r.For)
			continue
		}
		if err := giveBack(ctx, target, before.Last(), r, s.now); err != nil {
			return fmt.Errorf("the functions are installed, but %q was not given back: %w", r.For, err)
		}
		result.GivenBack = append(result.GivenBack, r.For)
	}
	return nil
}

// supplants reports whether this database is a fresh copy that has taken the
// place of another. That is certain only if the other was installed on this
// server since it started: after a restart, this server could be a clone of the
// one that still has it. Nor can the copy answer for the original that it names.
func (s site) supplants(ctx context.Context, db *sql.DB, other name) (gone bool, err error) {
	if s.atHome() || s.Name == "" || s.Name == other.String() || other.server != s.server {
		return false, nil
	}
	err = db.QueryRowContext(ctx, `SELECT NOT EXISTS (SELECT FROM pg_database
		WHERE oid::text = $1 AND datname <> current_database())`, other.oid).Scan(&gone)
	return gone, err
}
