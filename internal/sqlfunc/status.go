package sqlfunc

import (
	"context"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/layout"
)

// Kind says what a database has of Firn.
type Kind int

// The kinds.
const (
	// Uninstalled is a database with nothing, or with only the migration.
	Uninstalled Kind = iota
	// Outdated is one that was installed in an earlier format.
	Outdated
	// Copy is one that came from a dump or a template, and refuses to issue.
	Copy
	Sandbox
	Reader
	Issuer
)

// Status is what a database says of itself.
type Status struct {
	Kind     Kind
	Database string
	// Name is how the namespace knows it. A copy has the original's.
	Name string
	// Namespace is the identity of the one whose IDs it reads, and EraAbove tells the last era that it knows.
	Namespace string
	EraAbove  int64
	// Until is the last time that firn.next() can issue, and Now the database's.
	Until, Now layout.Millis
	// Stopping says that a stop is running, or was interrupted.
	Stopping bool
}

// Label returns the part of a database's name that its user chose.
func Label(name string) string { return parseName(name).label }

// Status only reads.
func (db Database) Status(ctx context.Context) (Status, error) {
	s, err := db.survey(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Database: s.database, Name: s.Name, Namespace: s.Namespace, EraAbove: s.EraAbove, Now: s.now,
		Stopping: s.Stopping,
	}
	switch {
	case s.hasSchema && s.location == "", s.hasWorkers() && s.Pool == "":
		status.Kind = Outdated
	case s.Sandbox:
		status.Kind = Sandbox
	case s.Reader != "" && (s.atHome() || db.Dialect == sqldb.MySQL):
		status.Kind, status.Name = Reader, s.Reader
	case s.hasWorkers():
		status.Kind = Issuer
		lastStop := "firn.stop_" + s.Terms[len(s.Terms)-1]
		err = db.QueryRowContext(ctx, `SELECT coalesce(pg_sequence_last_value($1::text::regclass), 0)`,
			lastStop).Scan(&status.Until)
	case s.Name != "" || s.Reader != "":
		status.Kind = Copy
	}
	return status, err
}

func (db Database) survey(ctx context.Context) (site, error) {
	if db.Dialect == sqldb.MySQL {
		return surveyMySQL(ctx, db.DB)
	}
	return survey(ctx, db)
}
