package sqlstore

import "github.com/firnid/firn/internal/backend/sqldb"

// statements is the SQL for one table on one server. Clocks and TTLs travel
// as microseconds, so that no time zone or driver setting can bend them.
type statements struct {
	server *sqldb.Server
	create string
	// get takes a key, list a LIKE pattern, and roots nothing. Each row has a
	// sqldb.Session and an entry, which is NULL in the one row of an empty result.
	get, list, roots string
	// page takes the key to start above, the key to stay below, a LIKE pattern to leave out, and a limit.
	page string
	// insert takes the value in hex, the new version, the TTL or NULL, and the
	// key; update takes the old version too. Hex keeps the value's bytes
	// whatever character set the connection has.
	insert, update string
}

func statementsFor(server *sqldb.Server, t sqldb.Table) *statements {
	if server.Dialect == sqldb.Postgres {
		return postgresStatements(server, server.Quote(t))
	}
	return mysqlStatements(server, server.Quote(t))
}

// withSession selects an entry's columns, and the session's once.
func withSession(server *sqldb.Server, entry string) string {
	// Without its LIMIT, a server may merge the subquery and run it for each row.
	return server.Select(`s.clock, s.fitness, s.lineage, ` + entry + ` FROM (SELECT ` + server.SessionColumns() + ` LIMIT 1) s LEFT JOIN `)
}

func postgresStatements(server *sqldb.Server, table string) *statements {
	const (
		value = `convert_from(decode($1, 'hex'), 'UTF8')`
		until = `clock_timestamp() + $3::bigint * interval '1 microsecond'`
	)
	join := withSession(server, `r.name, convert_to(r.value, 'UTF8'), r.version, r.held_until > clock_timestamp()`)
	read := join + table + ` r ON ` + server.PlanIsCurrent() + ` AND r.name `
	safe := sqldb.Durable + ` AND ` + server.PlanIsCurrent()
	returning := ` RETURNING ` + server.Clock() + `, ` + server.Lineage()
	return &statements{
		server: server,
		create: `CREATE TABLE IF NOT EXISTS ` + table + ` (
			name       text COLLATE "C" PRIMARY KEY,
			value      text NOT NULL,
			version    text NOT NULL,
			held_until timestamptz
		)`,
		get:  read + `= $1`,
		list: read + `LIKE $1 ESCAPE '!'`,
		page: join + `(SELECT * FROM ` + table + ` WHERE name > $1 AND name < $2 AND name NOT LIKE $3 ESCAPE '!'
			ORDER BY name LIMIT $4::bigint) r ON ` + server.PlanIsCurrent(),
		roots: withSession(server, `r.root, NULL, NULL, NULL`) + `(SELECT DISTINCT split_part(name, '/', 1) AS root FROM ` + table + `) r ON true`,
		insert: `INSERT INTO ` + table + ` (value, version, held_until, name)
			SELECT ` + value + `, $2::text, ` + until + `, $4::text WHERE ` + safe + `
			ON CONFLICT (name) DO NOTHING` + returning,
		update: `UPDATE ` + table + ` SET value = ` + value + `, version = $2, held_until = ` + until + `
			WHERE name = $4 AND version = $5 AND ` + safe + returning,
	}
}

func mysqlStatements(server *sqldb.Server, table string) *statements {
	// UTC_TIMESTAMP is the start of the statement. That is after the request
	// was sent, so a lease still lasts as long as its holder counts on.
	const (
		value = `CONVERT(UNHEX(?) USING utf8mb4)`
		until = `UTC_TIMESTAMP(6) + INTERVAL ? MICROSECOND`
	)
	join := withSession(server, `r.name, CAST(r.value AS BINARY), r.version, r.held_until > UTC_TIMESTAMP(6)`)
	read := join + table + ` r ON r.name `
	return &statements{
		server: server,
		create: `CREATE TABLE IF NOT EXISTS ` + table + ` (
			name       VARCHAR(190) NOT NULL PRIMARY KEY,
			value      TEXT NOT NULL,
			version    VARCHAR(32) NOT NULL,
			held_until DATETIME(6) NULL COMMENT 'UTC'
		) ENGINE=InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin`,
		get:  read + `= ?`,
		list: read + `LIKE ? ESCAPE '!'`,
		page: join + `(SELECT * FROM ` + table + ` WHERE name > ? AND name < ? AND name NOT LIKE ? ESCAPE '!'
			ORDER BY name LIMIT ?) r ON true`,
		roots:  withSession(server, `r.root, NULL, NULL, NULL`) + `(SELECT DISTINCT SUBSTRING_INDEX(name, '/', 1) AS root FROM ` + table + `) r ON true`,
		insert: `INSERT INTO ` + table + ` (value, version, held_until, name) VALUES (` + value + `, ?, ` + until + `, ?)`,
		update: `UPDATE ` + table + ` SET value = ` + value + `, version = ?, held_until = ` + until + ` WHERE name = ? AND version = ?`,
	}
}
