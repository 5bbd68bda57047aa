package sqlfunc

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/layout"
)

// state is what the view firn.state holds. A copy of the database has the original's.
type state struct {
	// Serial rises with each change.
	Serial int64 `json:"serial"`
	// Namespace is the identity that the reading functions know, and EraAbove tells its last era.
	Namespace string `json:"namespace"`
	EraAbove  int64  `json:"era_above"`
	// Location is firn.location() at the last install.
	Location string `json:"location"`
	// Name is the reservation's, and Workers its range in that era. Name is empty if there is none.
	Name    string       `json:"name"`
	Workers layout.Range `json:"workers"`
	// Pool and Terms name the sequences of firn.next(). Format 1 has neither.
	Pool  string   `json:"pool"`
	Terms []string `json:"terms"`
	// Stopping says that the store may be about to record a stop time.
	Stopping bool `json:"stopping"`
	Sandbox  bool `json:"sandbox"`
	// Reader is the name under which the namespace lists a database that has no workers.
	Reader string `json:"reader"`
}

// site is what a PostgreSQL database says of itself.
type site struct {
	database string
	oid      int64
	// server tells this start of this server from every other.
	server string
	now    layout.Millis
	// mayInstall says that the role can create the schema firn, or objects in it.
	mayInstall bool
	// hasSchema says that Firn has installed something, in any format.
	hasSchema bool

	// The rest is zero until the schema has today's format.
	location string
	state
}

// atHome reports whether the last install was into this very database, or into one whose disk it has.
func (s site) atHome() bool { return s.location != "" && s.location == s.Location }

// hasWorkers reports whether firn.next() draws on a reservation of this database's own.
func (s site) hasWorkers() bool { return s.atHome() && s.Name != "" }

// querier is a pool or a transaction.
type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// survey only reads.
func survey(ctx context.Context, db querier) (s site, err error) {
	var started int64
	var standby, hasState bool
	err = db.QueryRowContext(ctx, `SELECT datname, oid::bigint, `+sqldb.Postgres.Clock()+` / 1000, `+serverStart+`,
			pg_is_in_recovery(),
			coalesce(has_schema_privilege(to_regnamespace('firn'), 'CREATE'), has_database_privilege(oid, 'CREATE')),
			EXISTS (SELECT FROM pg_class WHERE relname = 'installation' AND relnamespace = to_regnamespace('firn')),
			EXISTS (SELECT FROM pg_class WHERE relname = 'state' AND relnamespace = to_regnamespace('firn'))
		FROM pg_database WHERE datname = current_database()`).
		Scan(&s.database, &s.oid, &s.now, &started, &standby, &s.mayInstall, &s.hasSchema, &hasState)
	switch {
	case err != nil:
		return s, fmt.Errorf("reading the database: %w", err)
	case standby:
		return s, sqldb.ErrReplica
	case !hasState:
		return s, nil
	}
	s.server = digest(started)
	var text []byte
	err = db.QueryRowContext(ctx, `SELECT firn.location(), state FROM firn.state`).Scan(&s.location, &text)
	if err == nil {
		err = json.Unmarshal(text, &s.state)
	}
	if err != nil {
		return s, fmt.Errorf("reading firn.state: %w", err)
	}
	return s, nil
}

// locked runs work in a transaction that excludes other installs and stops.
func locked(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	// A snapshot from before the lock would hide what its last holder did.
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It follows a commit, or an error that says more.
	if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, installLock); err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func (s state) write(ctx context.Context, tx *sql.Tx) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `SELECT firn.record($1::text::jsonb)`, string(text))
	return err
}

// run runs one of the templates.
func run(ctx context.Context, tx *sql.Tx, name string, data any) error {
	text, err := render(name, data)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, text)
	return err
}
