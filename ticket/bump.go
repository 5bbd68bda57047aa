package ticket

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/store"
)

var errDeclined = errors.New("its row declined the draw")

// bump advances the server by n IDs above floor, and returns the highest. The
// statement itself checks that the row is the expected one and has not gone
// below an ID seen, so no restore or change of address can slip in before it.
// IDs that were drawn under another lineage than the one given are thrown away.
func (m *member) bump(ctx context.Context, s set, lineage string, floor, n int64) (last int64, err error) {
	increment := len(s.ids())
	var seen int64
	var drawnUnder sql.NullString
	err = m.do(ctx, func(conn *sql.Conn, server *sqldb.Server) error {
		// Not sooner: the wait for a connection may have spanned a failover.
		seen = m.seen()
		args := []any{floor, (n - 1) * int64(increment), s.pattern(), s.ids()[m.offset-1], m.offset, increment, seen}
		if server.Dialect == sqldb.Postgres {
			return sqldb.Returning(ctx, conn, []any{&last, &drawnUnder}, postgresBump(server, m.table), args...)
		}
		// The floor appears twice, and MySQL's placeholders have no numbers.
		written, err := server.Write(ctx, conn, mysqlBump(m.table), append([]any{floor}, args...)...)
		if err == nil && written.Rows == 0 {
			return sql.ErrNoRows
		}
		last, drawnUnder = written.ID, written.Lineage
		return err
	})
	switch {
	case errors.Is(err, sql.ErrNoRows) || sqldb.NoTable(err):
		return 0, errDeclined
	case sqldb.OutOfRange(err):
		return 0, ErrExhausted
	case err != nil:
		return 0, err
	case !store.SameLineage(lineage, drawnUnder.String):
		return 0, errDeclined
	}
	// A proxy that dropped the ID from the result would otherwise go unnoticed.
	if first := last - (n-1)*int64(increment); first <= max(seen, floor) || (first-int64(m.offset))%int64(increment) != 0 {
		return 0, fmt.Errorf("it gave ID %d, which is not above %d with offset %d and increment %d", first, max(seen, floor), m.offset, increment)
	}
	return last, nil
}

// above is the server's lowest ID that is greater than base. It is right for
// any base, so an operator may raise last_id to any number.
func above(base string) string {
	return base + ` + 1 + MOD(id_increment + id_offset - 1 - MOD(` + base + `, id_increment), id_increment)`
}

// mysqlBump computes the ID from the row, not with AUTO_INCREMENT, whose
// offset and increment belong to the session and whose counter TRUNCATE resets.
// Locking the row first keeps concurrent REPLACEs from deadlocking.
func mysqlBump(t sqldb.Table) string {
	table := sqldb.MySQL.Quote(t)
	return `REPLACE INTO ` + table + ` (stub, format, server_id, state, servers, id_offset, id_increment, last_id)
		SELECT stub, format, server_id, state, servers, id_offset, id_increment,
			LAST_INSERT_ID(` + above(`GREATEST(last_id, CAST(? AS SIGNED))`) + ` + CAST(? AS SIGNED))
		FROM ` + table + `
		WHERE stub = 'a' AND format IN (1, 2) AND state = 'ready' AND ` + inSet + `? AND server_id = ?
			AND id_offset = ? AND id_increment = ? AND last_id >= ?
		FOR UPDATE`
}

// postgresBump draws from the sequence and records the result in the row. A
// bare nextval can return before its value is on disk, and logical replication
// copies rows but not sequences; the row covers both.
func postgresBump(server *sqldb.Server, t sqldb.Table) string {
	table, sequence := sqldb.Postgres.Quote(t), sqldb.Postgres.Quote(t.Suffixed("_seq"))
	return `WITH locked AS (
			SELECT last_id FROM ` + table + `
			WHERE format IN (1, 2) AND state = 'ready' AND ` + inSet + `$3 AND server_id = $4
				AND id_offset = $5 AND id_increment = $6 AND last_id >= $7 AND ` + sqldb.Durable + `
			FOR UPDATE
		), drawn AS (
			SELECT greatest(nextval('` + sequence + `') - 1, last_id, $1::bigint) AS base FROM locked
		)
		UPDATE ` + table + ` SET last_id = setval('` + sequence + `', ` + above("base") + ` + $2::bigint)
		FROM drawn RETURNING last_id, ` + server.Lineage()
}
