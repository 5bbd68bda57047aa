package dbfit

import (
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// The version 7 example of RFC 9562, in each form.
var example = [16]byte{0x01, 0x7f, 0x22, 0xe2, 0x79, 0xb0, 0x7c, 0xc3, 0x98, 0xc4, 0xdc, 0x0c, 0x0c, 0x07, 0x39, 0x8f}

const (
	exampleUUID = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"
	exampleULID = "01FWHE4YDGFK1SHH6W1G60EECF"
	exampleHex  = "017f22e279b07cc398c4dc0c0c07398f"
)

// awkward has the bytes that quoting must get right.
var awkward = [16]byte{0xff, 0, '\'', '\\', '"', '\n', 0x7a, 0x1a, 0x80, '?', '$', '1', '%', ' ', 0, 0}

var tables atomic.Int32

// table makes a table with one column, "id". Each has a new name, since pgx
// remembers the types of a statement by its text.
func (s session) table(t *testing.T, column string) string {
	t.Helper()
	name := fmt.Sprint("fit", tables.Add(1))
	must(t, s.exec("CREATE TEMPORARY TABLE "+name+" (id "+column+")"))
	return name
}

// shown is the column as a person sees it in an SQL shell.
func (s session) shown(column string) string {
	switch column {
	case "bytea":
		return "encode(id, 'hex')"
	case "BINARY(16)":
		return "LOWER(HEX(id))"
	}
	return "RTRIM(CONCAT(id, ''))"
}

// roundTrip checks that the first value is stored as want, and that each value
// and NULL is found and comes back, in every form that a field takes.
func roundTrip[T comparable](t *testing.T, s session, column, want string, values ...T) {
	t.Run(fmt.Sprintf("%T in %s", values[0], column), func(t *testing.T) {
		table := s.table(t, column)
		insert, all := "INSERT INTO "+table+" VALUES ("+s.param+")", "SELECT id FROM "+table
		for i, v := range values {
			for _, arg := range []any{v, &v, sql.Null[T]{V: v, Valid: true}} {
				must(t, s.exec(insert, arg))
				var shown string
				must(t, s.scan(&shown, "SELECT "+s.shown(column)+" FROM "+table))
				if i == 0 && shown != want {
					t.Errorf("%T is stored as %s, want %s", arg, shown, want)
				}
				var got T
				var pointer *T
				var nullable sql.Null[T]
				must(t, s.scan(&got, all+" WHERE id = "+s.param, v))
				must(t, s.scan(&pointer, all))
				must(t, s.scan(&nullable, all))
				if got != v || pointer == nil || *pointer != v || nullable != (sql.Null[T]{V: v, Valid: true}) {
					t.Errorf("%T %v came back as %v, %v and %v", arg, v, got, pointer, nullable)
				}
				must(t, s.exec("DELETE FROM "+table))
			}
		}
		for _, null := range []any{(*T)(nil), sql.Null[T]{}} {
			must(t, s.exec(insert, null))
			got, pointer, nullable := values[0], new(T), sql.Null[T]{Valid: true}
			must(t, s.scan(&pointer, all+" WHERE id IS NULL"))
			must(t, s.scan(&nullable, all))
			if pointer != nil || nullable.Valid {
				t.Errorf("NULL came back as %v and %v", pointer, nullable)
			}
			if err := s.scan(&got, all); err == nil || !strings.Contains(err.Error(), "NULL") {
				t.Errorf("NULL scanned as %v, %v", got, err)
			}
			must(t, s.exec("DELETE FROM "+table))
		}
	})
}

func TestID(t *testing.T) {
	eachDriver(t, func(t *testing.T, s session) {
		check := func(s session, columns ...string) {
			for _, column := range columns {
				roundTrip[firn.ID](t, s, column, "1541815603606036481", 1541815603606036481, 0, math.MaxInt64)
			}
		}
		check(s, "BIGINT", "DECIMAL(19)")
		if s.postgres {
			s.param += "::bigint::text" // pgx sends no integer as a text parameter
		} else {
			check(s, "BIGINT UNSIGNED", "VARBINARY(19)")
		}
		check(s, "TEXT", "VARCHAR(19)")
	})
}

func TestUUIDAndULID(t *testing.T) {
	eachDriver(t, func(t *testing.T, s session) {
		for _, column := range []string{"UUID", "TEXT", "CHAR(36)"} {
			roundTrip[uuid.UUID](t, s, column, exampleUUID, example, awkward, uuid.UUID{})
		}
		for _, column := range []string{"TEXT", "CHAR(26)"} {
			roundTrip[ulid.ULID](t, s, column, exampleULID, example, awkward, ulid.ULID{})
		}
		binary := "BINARY(16)"
		if s.postgres {
			binary = "bytea"
		}
		roundTrip[uuid.Binary](t, s, binary, exampleHex, example, awkward, uuid.Binary{})
		roundTrip[ulid.Binary](t, s, binary, exampleHex, example, awkward, ulid.Binary{})
	})
}

// The plain types read every column, whichever form wrote it.
func TestPlainTypesReadEveryColumn(t *testing.T) {
	eachDriver(t, func(t *testing.T, s session) {
		columns := map[string]any{"UUID": uuid.UUID(example), "BINARY(16)": uuid.Binary(example), "TEXT": strings.ToUpper(exampleUUID)}
		if s.postgres {
			columns["bytea"] = columns["BINARY(16)"]
			delete(columns, "BINARY(16)")
		}
		for column, arg := range columns {
			table := s.table(t, column)
			must(t, s.exec("INSERT INTO "+table+" VALUES ("+s.param+")", arg))
			var asUUID uuid.UUID
			var asULID ulid.ULID
			must(t, s.scan(&asUUID, "SELECT id FROM "+table))
			must(t, s.scan(&asULID, "SELECT id FROM "+table))
			if asUUID != example || asULID != example {
				t.Errorf("%s came back as %v and %v", column, asUUID, asULID)
			}
		}
	})
}

func TestValuesThatAreNoIDAreRefused(t *testing.T) {
	eachDriver(t, func(t *testing.T, s session) {
		for _, c := range []struct{ column, literal string }{
			{"BIGINT", "-1"}, {"DECIMAL(20)", "9223372036854775808"}, {"DECIMAL(5,1)", "1.5"},
			{"DOUBLE PRECISION", "1541815603606036481"}, {"TEXT", "'12x'"}, {"TEXT", "''"},
		} {
			table := s.table(t, c.column)
			must(t, s.exec("INSERT INTO "+table+" VALUES ("+c.literal+")"))
			for _, dest := range []any{new(firn.ID), new(uuid.UUID), new(ulid.ULID)} {
				if err := s.scan(dest, "SELECT id FROM "+table); err == nil {
					t.Errorf("%s %s scanned as %T %[3]v", c.column, c.literal, dest)
				}
			}
		}
	})
}

func TestPgxArraysAndCopy(t *testing.T) {
	t.Parallel()
	conn, err := pgx.Connect(t.Context(), sqltest.Postgres.Database(t).URL())
	must(t, err)
	defer conn.Close(t.Context())
	bulk(t, conn, "bigint", []firn.ID{1, math.MaxInt64})
	bulk(t, conn, "uuid", []uuid.UUID{example, awkward})
	bulk(t, conn, "text", []ulid.ULID{example, awkward})
}

func bulk[T comparable](t *testing.T, conn *pgx.Conn, column string, sorted []T) {
	table := "of_" + column
	_, err := conn.Exec(t.Context(), "CREATE TABLE "+table+" (id "+column+")")
	must(t, err)
	_, err = conn.CopyFrom(t.Context(), pgx.Identifier{table}, []string{"id"},
		pgx.CopyFromSlice(len(sorted), func(i int) ([]any, error) { return []any{sorted[len(sorted)-1-i]}, nil }))
	must(t, err)
	var got []T
	must(t, conn.QueryRow(t.Context(), "SELECT array_agg(id ORDER BY id) FROM "+table+" WHERE id = ANY($1)", sorted).Scan(&got))
	if !slices.Equal(got, sorted) {
		t.Errorf("%s: got %v, want %v", column, got, sorted)
	}
}
