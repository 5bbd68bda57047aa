package ticket

import (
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

// checkSession refuses a replica, and a session that would not commit.
func checkSession(ctx context.Context, conn *sql.Conn, d sqldb.Dialect) error {
	var unfit string
	if err := conn.QueryRowContext(ctx, `SELECT `+d.Unfit()).Scan(&unfit); err != nil {
		return err
	}
	return sqldb.Check(unfit)
}

func (m *member) read(ctx context.Context) (row, error) {
	var r row
	err := m.do(ctx, func(conn *sql.Conn, d sqldb.Dialect) error {
		if err := checkSession(ctx, conn, d); err != nil {
			return err
		}
		err := conn.QueryRowContext(ctx, `SELECT format, server_id, state, servers, id_offset, id_increment, last_id
			FROM `+d.Quote(m.table)+` WHERE stub = 'a'`).Scan(&r.format, &r.serverID, &r.state, &r.set, &r.offset, &r.increment, &r.lastID)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			return errEmpty
		case sqldb.NoTable(err):
			if err := d.ConfirmAbsent(ctx, conn, m.table); err != nil {
				return err
			}
			return errNoTable
		case err != nil:
			return err
		}
		return r.validate()
	})
	return r, err
}

// enter gives a server that does not issue yet its place in the set and the
// floor, and checks that it has that place.
func (m *member) enter(ctx context.Context, s set, floor int64) (row, error) {
	ids := s.ids()
	err := m.update(ctx, `state = 'joined', servers = $1, id_offset = $2, id_increment = $3, last_id = GREATEST(last_id, $4)
		WHERE server_id = $5 AND (state = 'new' OR state = 'joined' AND servers = $6)`,
		string(s), m.offset, len(ids), floor, ids[m.offset-1], string(s))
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
	return m.update(ctx, `state = $1 WHERE state = $2 AND servers = $3`, string(to), string(from), string(s))
}

var placeholder = regexp.MustCompile(`\$\d`)

// update runs an UPDATE whose text after SET ends in a condition, and has its
// placeholders in order.
func (m *member) update(ctx context.Context, text string, args ...any) error {
	return m.do(ctx, func(conn *sql.Conn, d sqldb.Dialect) error {
		if err := checkSession(ctx, conn, d); err != nil {
			return err
		}
		query := `UPDATE ` + d.Quote(m.table) + ` SET ` + text + ` AND stub = 'a'` // sql_safe_updates wants the key
		if d == sqldb.Postgres {
			query += ` AND ` + sqldb.Durable
		} else {
			query = placeholder.ReplaceAllString(query, "?")
		}
		_, err := conn.ExecContext(ctx, query, args...)
		return err
	})
}

// create makes the table, unless another process does, and returns its row.
// Table and row appear together, so an empty table always means a lost row.
func (m *member) create(ctx context.Context) (row, error) {
	err := m.do(ctx, func(conn *sql.Conn, d sqldb.Dialect) error {
		if d == sqldb.Postgres {
			return createOnPostgres(ctx, conn, m.table)
		}
		return createOnMySQL(ctx, conn, m.table)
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
	return fmt.Sprintf(`INSERT INTO %s VALUES ('a', %d, '%s', '%s', '', 0, 0, 0)`, table, format, rand.Text(), stateNew)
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
func createOnMySQL(ctx context.Context, conn *sql.Conn, t sqldb.Table) error {
	draft := sqldb.MySQL.Quote(t.Suffixed("_new_" + strings.ToLower(rand.Text()[:10])))
	for _, statement := range []string{
		createTable(draft) + ` ENGINE=InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin`,
		insertRow(draft),
		`RENAME TABLE ` + draft + ` TO ` + sqldb.MySQL.Quote(t),
	} {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			_, _ = conn.ExecContext(ctx, `DROP TABLE IF EXISTS `+draft) // a leftover is harmless
			return err
		}
	}
	return nil
}
