package sqlfunc

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// maxLabel is the longest name that a user may give a database.
const maxLabel = 63

// CheckLabel refuses a name that a script could not hold.
func CheckLabel(label string) (string, error) {
	if len(label) > maxLabel || unplain.MatchString(label) {
		return "", fmt.Errorf("want up to %d letters, digits, dots, colons, hyphens and underscores", maxLabel)
	}
	return label, nil
}

// Plan is a script, and what was reserved for it.
type Plan struct {
	SQL string
	// Name is the reservation's, or "" if the script only reads IDs.
	Name   string
	Worker int
	// Replaces is a reservation that the database had, and will no longer use.
	Replaces string
	// Alike are other reservations for this database, or for one from the same disk image.
	Alike []string

	revision int64
}

// Readers returns a script with only the functions that read IDs. It reserves
// nothing, and suits any number of databases.
func Readers(ctx context.Context, target admin.Target, dialect sqldb.Dialect) (Plan, error) {
	view, _, err := target.Inspect(ctx)
	if err != nil {
		return Plan{}, err
	}
	text, err := newScript(target.Namespace, view.Settings).render(dialect)
	return Plan{SQL: text}, err
}

// Prepare reserves a worker for a PostgreSQL database, and returns the script
// that gives it to that database and no other. It only reads the database.
// Label may be empty.
func Prepare(ctx context.Context, target admin.Target, db *sql.DB, label string) (Plan, error) {
	s, err := survey(ctx, db)
	if err != nil {
		return Plan{}, err
	}
	return prepare(ctx, target, s, label)
}

func prepare(ctx context.Context, target admin.Target, s site, label string) (Plan, error) {
	view, _, err := target.Inspect(ctx)
	if err != nil {
		return Plan{}, err
	}
	name, err := s.chooseName(view.Settings, label)
	if err != nil {
		return Plan{}, err
	}
	grant, err := target.Reserve(ctx, admin.Reserve{For: name, Database: true, Workers: s.forgotten(view.Settings, name)})
	if err != nil {
		return Plan{}, err
	}
	set := grant.Namespace.Settings
	terms, err := newTerms(set, name, layout.Millis(s.now))
	if err != nil {
		return Plan{}, err
	}
	sc := newScript(target.Namespace, set)
	_, stands := reservation(view.Last(), s.name)
	sc.Issuer = &issuer{
		Name: name, Database: s.database, Place: s.place, Started: s.started, Worker: grant.Workers.First, Terms: terms,
		Replaces: s.name, ReplacesRevision: s.revision, ReplacedStands: stands || s.namespace != set.Identity,
	}
	plan := Plan{Name: name, Worker: grant.Workers.First, revision: set.Revision}
	if s.name != name {
		plan.Replaces = s.name
	}
	for _, r := range set.Last().Reservations {
		if r.Database && r.Ended == 0 && r.For != name && r.For != s.name && strings.HasSuffix(r.For, s.suffix(set.Identity)) {
			plan.Alike = append(plan.Alike, r.For)
		}
	}
	plan.SQL, err = sc.render(sqldb.Postgres)
	return plan, err
}

// forgotten returns the function's worker if a restored store knows of no
// reservation of it, and otherwise nil. Any other that looks free may be in use
// by another database that the store has forgotten.
func (s site) forgotten(set record.Settings, name string) *layout.Range {
	own, last := layout.Range{First: s.worker, Last: s.worker}, set.Last()
	if !s.atHome || s.name == "" || s.namespace != set.Identity || !last.Layout.AllWorkers().Covers(own) ||
		slices.ContainsFunc(last.Reservations, func(r record.Reservation) bool {
			return r.For == s.name || r.Ended == 0 && (r.For == name || r.Workers.Meets(own))
		}) {
		return nil
	}
	return &own
}

// suffix ends the name of each reservation of the database, and of those on
// other servers from the same disk image.
func (s site) suffix(namespace string) string { return digest(namespace + " " + s.database) }

// chooseName names the database's reservation. A new name has the server's start
// in it, so that no label can give two databases one worker.
func (s site) chooseName(set record.Settings, label string) (string, error) {
	suffix := s.suffix(set.Identity)
	own := cmp.Or(label, unplain.ReplaceAllString(s.label, "_"))
	name := own + "-" + digest(strconv.FormatInt(s.started, 10))[:8] + suffix
	switch sameLabel := len(s.name) == len(name) && strings.HasPrefix(s.name, own+"-"); {
	case strings.HasSuffix(s.name, suffix) && (label == "" || sameLabel):
		name = s.name
	case label == "" && s.atHome && s.name != "" && s.namespace != set.Identity:
		return "", fmt.Errorf("the database issues IDs for another namespace, as %q; check --store and --namespace, or give --name to move it to this one, where its old IDs may come again", s.name)
	}
	switch {
	case name != s.name:
	case s.stopping:
		return "", errors.New("`firn sql stop` is running on this database, or was interrupted; let it finish, or run it again, and then run this")
	case s.revision > set.Revision:
		return "", fmt.Errorf("the database knows revision %d of the namespace, and the store only %d, so the store may have been restored; run `firn recover`, and this with a new --name", s.revision, set.Revision)
	}
	return name, nil
}

// Install gives a database its functions: all of them for PostgreSQL, and those
// that read IDs for MySQL.
func Install(ctx context.Context, target admin.Target, db *sql.DB, dialect sqldb.Dialect, label string) (Plan, error) {
	if dialect == sqldb.MySQL {
		return installMySQL(ctx, target, db)
	}
	s, err := survey(ctx, db)
	if err != nil {
		return Plan{}, err
	}
	if !s.mayInstall {
		return Plan{}, fmt.Errorf("this role may not create the schema firn in %q, or objects in it; connect as the database's owner", s.label)
	}
	plan, err := prepare(ctx, target, s, label)
	if err != nil {
		return plan, err
	}
	if _, err = db.ExecContext(ctx, plan.SQL); err == nil && plan.Replaces != "" {
		// After the commit, it also stops the statements that still use the old worker.
		_, err = db.ExecContext(ctx, plan.SQL)
	}
	if err != nil {
		return plan, fmt.Errorf("worker %d is reserved as %q, but the script failed: %w", plan.Worker, plan.Name, err)
	}
	if s, err = survey(ctx, db); err == nil && (s.name != plan.Name || s.revision != plan.revision || s.stopping || !s.atHome) {
		err = errors.New("another install or a stop overtook this one; run it again if it is still wanted")
	}
	return plan, err
}

func installMySQL(ctx context.Context, target admin.Target, db *sql.DB) (Plan, error) {
	plan, err := Readers(ctx, target, sqldb.MySQL)
	if err != nil {
		return plan, err
	}
	for statement := range strings.SplitSeq(strings.TrimSpace(plan.SQL), ";\n") {
		switch _, err := db.ExecContext(ctx, statement); {
		case err == nil:
		case sqldb.Says(err, "Duplicate entry"):
			return plan, errors.New("the table firn_eras has the eras of another namespace; check --store and --namespace, or drop that table")
		default:
			return plan, fmt.Errorf("installing the functions: %w", err)
		}
	}
	return plan, nil
}
