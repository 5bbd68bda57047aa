package ticket

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/firnid/firn/internal/backend/sqldb"
)

var (
	errNoTable = errors.New("its table does not exist")
	errEmpty   = fmt.Errorf("%w: its table has been emptied, so it no longer knows which IDs it gave out", ErrSetBack)
)

func (m *member) read(ctx context.Context) (row, error) {
	var r row
	err := m.do(ctx, func(conn *sql.Conn, server *sqldb.Server) error {
		if _, err := server.CheckSession(ctx, conn); err != nil {
			return err
		}
		var servers string
		var lineage sql.NullString
		query := server.Select(`format, server_id, state, servers, id_offset, id_increment, last_id,
			` + server.Lineage() + `
			FROM ` + server.Quote(m.table) + ` WHERE stub = 'a'`)
		err := conn.QueryRowContext(ctx, query).
			Scan(&r.format, &r.serverID, &r.state, &servers, &r.offset, &r.increment, &r.lastID, &lineage)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			return errEmpty
		case sqldb.NoTable(err):
			if err := server.ConfirmAbsent(ctx, conn, m.table); err != nil {
				return err
			}
			return errNoTable
		case err != nil:
			return err
		}
		ids, recorded, _ := strings.Cut(servers, " ")
		r.set, r.recorded, r.lineage = set(ids), recorded, lineage.String
		return r.validate()
	})
	return r, err
}

// enter gives a server that does not issue yet its place in the set and the
// floor, and checks that it has that place.
func (m *member) enter(ctx context.Context, s set, floor int64) (row, error) {
	ids := s.ids()
	err := m.update(ctx, `state = 'joined', servers = $1, id_offset = $2, id_increment = $3, last_id = GREATEST(last_id, $4)
		WHERE server_id = $5 AND (state = 'new' OR state = 'joined' AND `+inSet+`$6)`,
		string(s), m.offset, len(ids), floor, ids[m.offset-1], s.pattern())
	if err != nil {
		return row{}, err
	}
	r, err := m.read(ctx)
	if err != nil {
		return row{}, err
	}
	return r, r.fits(s, m.offset, len(ids))
}

// move changes the server's state, unless another process has done so.
func (m *member) move(ctx context.Context, s set, from, to state) error {
	return m.update(ctx, `state = $1 WHERE state = $2 AND `+inSet+`$3`, string(to), string(from), s.pattern())
}

// record gives the row the lineage that it was read under, and a state, unless
// another process has changed either since.
func (m *member) record(ctx context.Context, r row, to state) error {
	return m.update(ctx, `format = $1, state = $2, servers = $3 WHERE state = $4 AND servers = $5`,
		format, string(to), r.set.servers(cmp.Or(r.lineage, r.recorded)), string(r.state), r.set.servers(r.recorded))
}

var placeholder = regexp.MustCompile(`\$\d`)

// update runs an UPDATE whose text after SET ends in a condition, and has its
// placeholders in order. After it the row lasts, whoever wrote it.
func (m *member) update(ctx context.Context, text string, args ...any) error {
	return m.do(ctx, func(conn *sql.Conn, server *sqldb.Server) error {
		table := server.Quote(m.table)
		// sql_safe_updates wants the key.
		changed, err := write(ctx, conn, server, `UPDATE `+table+` SET `+text+` AND stub = 'a'`, args...)
		if changed || err != nil {
			return err
		}
		// The row may be from a write that no replica has. Only the acknowledgement
		// of a later one proves otherwise.
		rewrite := `UPDATE ` + table + ` SET format = format WHERE stub = 'a'`
		if server.Dialect == sqldb.MySQL { // It logs no write that changes nothing, so change it and change it back.
			rewrite = `INSERT INTO ` + table + ` SELECT r.* FROM ` + table + ` r, (SELECT 1 UNION ALL SELECT 2) twice
				WHERE r.stub = 'a' FOR UPDATE ON DUPLICATE KEY UPDATE ` + table + `.format = -` + table + `.format`
		}
		if changed, err = write(ctx, conn, server, rewrite); err == nil && !changed {
			return errEmpty
		}
		return err
	})
}

// write reports whether a statement changed the row and was acknowledged.
func write(ctx context.Context, conn *sql.Conn, server *sqldb.Server, query string, args ...any) (bool, error) {
	if server.Dialect == sqldb.MySQL {
		written, err := server.Write(ctx, conn, placeholder.ReplaceAllString(query, "?"), args...)
		return written.Rows > 0, err
	}
	err := sqldb.Returning(ctx, conn, []any{new(int)}, query+` AND `+sqldb.Durable+` RETURNING 1`, args...)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// create makes the table, unless another process does, and returns its row.
// Table and row appear together, so an empty table always means a lost row.
func (m *member) create(ctx context.Context) (row, error) {
	err := m.do(ctx, func(conn *sql.Conn, server *sqldb.Server) error {
		if server.Dialect == sqldb.Postgres {
			return createOnPostgres(ctx, conn, m.table)
		}
		return createOnMySQL(ctx, conn, server, m.table)
	})
	if sqldb.Denied(err) {
		return row{}, fmt.Errorf("this account may not create table %s; make the first start with one that may: %w", m.table, err)
	}
	if err != nil && !sqldb.Duplicate(err) {
		return row{}, err
	}
	return m.read(ctx)
}

func createTable(table string) string {
	return `CREATE TABLE ` + table + ` (
		stub         CHAR(1) NOT NULL PRIMARY KEY,
		format       INT NOT NULL,
		server_id    VARCHAR(32) NOT NULL,
		state        VARCHAR(16) NOT NULL,
		servers      TEXT NOT NULL,
		id_offset    INT NOT NULL,
		id_increment INT NOT NULL,
		last_id      BIGINT NOT NULL
	)`
}

func insertRow(table string) string {
	// MariaDB can take an empty literal for NULL.
	return fmt.Sprintf(`INSERT INTO %s VALUES ('a', %d, '%s', '%s', REPEAT('a', 0), 0, 0, 0)`, table, format, rand.Text(), stateNew)
}

func createOnPostgres(ctx context.Context, conn *sql.Conn, t sqldb.Table) error {
	table := sqldb.Postgres.Quote(t)
	// One statement, so that a client that vanishes leaves no transaction open.
	_, err := conn.ExecContext(ctx, `DO $$ BEGIN
		PERFORM `+sqldb.Durable+`;
		`+createTable(table)+`;
		CREATE SEQUENCE `+sqldb.Postgres.Quote(t.Suffixed("_seq"))+` OWNED BY `+table+`.last_id;
		`+insertRow(table)+`;
	END $$`)
	return err
}

// createOnMySQL fills a draft and renames it, since DDL there is not transactional.
func createOnMySQL(ctx context.Context, conn *sql.Conn, server *sqldb.Server, t sqldb.Table) error {
	draft := sqldb.MySQL.Quote(t.Suffixed("_new_" + strings.ToLower(rand.Text()[:10])))
	_, err := conn.ExecContext(ctx, createTable(draft)+` ENGINE=InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin`)
	if err == nil {
		_, err = server.Write(ctx, conn, insertRow(draft))
	}
	if err == nil {
		_, err = conn.ExecContext(ctx, `RENAME TABLE `+draft+` TO `+sqldb.MySQL.Quote(t))
	}
	if err != nil {
		_, _ = conn.ExecContext(ctx, `DROP TABLE IF EXISTS `+draft) // a leftover is harmless
		return err
	}
	server.AddTrigger(ctx, conn, sqldb.TicketTrigger)
	return nil
}
