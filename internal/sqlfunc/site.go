package sqlfunc

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/firnid/firn/internal/backend/sqldb"
)

// serverStart is when the server started, in Unix microseconds.
const serverStart = `(extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint`

// site is what a PostgreSQL database says of itself.
type site struct {
	// label is its own name, database its cluster's and its own numbers, and
	// place those with the number of Firn's table, which a restore changes.
	label, database, place string
	now                    int64 // in Unix milliseconds
	started                int64 // as serverStart
	mayInstall             bool

	// The rest is zero until firn.next() has been given a worker.
	namespace, name  string
	worker           int
	revision         int64
	stopping, atHome bool
}

func survey(ctx context.Context, db *sql.DB) (s site, err error) {
	var standby, showsCluster, installed bool
	err = db.QueryRowContext(ctx, `SELECT datname, oid::text, `+sqldb.Postgres.Clock()+` / 1000, `+serverStart+`, pg_is_in_recovery(),
		has_function_privilege('pg_control_system()', 'EXECUTE'),
		EXISTS (SELECT FROM pg_class WHERE relname = 'home' AND relnamespace = to_regnamespace('firn')),
		coalesce(has_schema_privilege(to_regnamespace('firn'), 'CREATE'), has_database_privilege(oid, 'CREATE'))
		FROM pg_database WHERE datname = current_database()`).
		Scan(&s.label, &s.database, &s.now, &s.started, &standby, &showsCluster, &installed, &s.mayInstall)
	if err != nil {
		return s, fmt.Errorf("reading the database: %w", err)
	}
	if standby {
		return s, sqldb.ErrReplica
	}
	cluster := "0"
	if showsCluster {
		if err := db.QueryRowContext(ctx, `SELECT system_identifier::text FROM pg_control_system()`).Scan(&cluster); err != nil {
			return s, fmt.Errorf("reading the database: %w", err)
		}
	}
	if s.database = cluster + ":" + s.database; !installed {
		return s, nil
	}
	// The table is empty in a copy of the schema alone.
	var stored int
	err = db.QueryRowContext(ctx, `SELECT coalesce(format, $1), coalesce(namespace, ''), coalesce(name, ''), coalesce(worker, 0), coalesce(revision, 0),
		coalesce(stopping, false), firn.place(), firn.at_home() FROM (SELECT) AS one LEFT JOIN firn.installation ON true`, format).
		Scan(&stored, &s.namespace, &s.name, &s.worker, &s.revision, &s.stopping, &s.place, &s.atHome)
	switch {
	case err != nil:
		return s, fmt.Errorf("reading firn.installation, which takes the role that installed it: %w", err)
	case stored != format:
		return s, fmt.Errorf("the schema firn has format %d, and this release knows %d; use a later one", stored, format)
	}
	return s, nil
}
