package sqlstore

import "github.com/firnid/firn/internal/backend/sqldb"

// statements is the SQL for one table in one dialect. Clocks and TTLs travel
// as microseconds, so that no time zone or driver setting can bend them.
type statements struct {
	dialect sqldb.Dialect
	create  string
	// session yields the clock and the value of sqldb.Dialect.Unfit.
	session string
	// get takes a key, and list a LIKE pattern. Each row has the columns of
	// session and an entry, which is NULL in the one row of an empty result.
	get, list string
	// insert takes the value in hex, the new version, the TTL or NULL, and the
	// key; update takes the old version too. Hex keeps the value's bytes
	// whatever character set the connection has.
	insert, update string
}

func statementsFor(d sqldb.Dialect, t sqldb.Table) *statements {
	if d == sqldb.Postgres {
		return postgresStatements(d.Quote(t))
	}
	return mysqlStatements(d.Quote(t))
}

func postgresStatements(table string) *statements {
	// now() would be stale by however long the statement waited for a lock.
	const (
		clock = `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint`
		value = `convert_from(decode($1, 'hex'), 'UTF8')`
		until = `clock_timestamp() + $3::bigint * interval '1 microsecond'`
	)
	session := `SELECT ` + clock + ` AS clock, ` + sqldb.Postgres.Unfit() + ` AS unfit`
	read := `SELECT s.clock, s.unfit, r.name, convert_to(r.value, 'UTF8'), r.version, r.held_until > clock_timestamp()
		FROM (` + session + `) s LEFT JOIN ` + table + ` r ON r.name `
	return &statements{
		dialect: sqldb.Postgres,
		create: `CREATE TABLE IF NOT EXISTS ` + table + ` (
			name       text COLLATE "C" PRIMARY KEY,
			value      text NOT NULL,
			version    text NOT NULL,
			held_until timestamptz
		)`,
		session: session,
		get:     read + `= $1`,
		list:    read + `LIKE $1 ESCAPE '!'`,
		insert: `INSERT INTO ` + table + ` (value, version, held_until, name)
			SELECT ` + value + `, $2::text, ` + until + `, $4::text WHERE ` + sqldb.Durable + `
			ON CONFLICT (name) DO NOTHING RETURNING ` + clock,
		update: `UPDATE ` + table + ` SET value = ` + value + `, version = $2, held_until = ` + until + `
			WHERE name = $4 AND version = $5 AND ` + sqldb.Durable + ` RETURNING ` + clock,
	}
}

func mysqlStatements(table string) *statements {
	// UTC_TIMESTAMP is the start of the statement. That is after the request
	// was sent, so a lease still lasts as long as its holder counts on.
	const (
		value = `CONVERT(UNHEX(?) USING utf8mb4)`
		until = `UTC_TIMESTAMP(6) + INTERVAL ? MICROSECOND`
	)
	session := `SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) AS clock, ` + sqldb.MySQL.Unfit() + ` AS unfit`
	read := `SELECT s.clock, s.unfit, r.name, CAST(r.value AS BINARY), r.version, r.held_until > UTC_TIMESTAMP(6)
		FROM (` + session + `) s LEFT JOIN ` + table + ` r ON r.name `
	return &statements{
		dialect: sqldb.MySQL,
		create: `CREATE TABLE IF NOT EXISTS ` + table + ` (
			name       VARCHAR(190) NOT NULL PRIMARY KEY,
			value      TEXT NOT NULL,
			version    VARCHAR(32) NOT NULL,
			held_until DATETIME(6) NULL COMMENT 'UTC'
		) ENGINE=InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin`,
		session: session,
		get:     read + `= ?`,
		list:    read + `LIKE ? ESCAPE '!'`,
		insert:  `INSERT INTO ` + table + ` (value, version, held_until, name) VALUES (` + value + `, ?, ` + until + `, ?)`,
		update:  `UPDATE ` + table + ` SET value = ` + value + `, version = ?, held_until = ` + until + ` WHERE name = ? AND version = ?`,
	}
}
