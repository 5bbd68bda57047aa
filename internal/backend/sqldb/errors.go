package sqldb

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/firnid/firn/internal/backend/storeconf"
	"github.com/firnid/firn/store"
)

// go-sql-driver's error has no method that gives its number, so without
// importing the driver only the text can tell.
var mysqlNumber = regexp.MustCompile(`^Error (\d{4})[ :]`)

// code returns PostgreSQL's five-character SQLSTATE or MySQL's four-digit
// error number, or "" if err does not come from a server.
func code(err error) string {
	var pg interface{ SQLState() string }
	if errors.As(err, &pg) {
		return pg.SQLState()
	}
	for ; err != nil; err = errors.Unwrap(err) {
		if m := mysqlNumber.FindStringSubmatch(err.Error()); m != nil {
			return m[1]
		}
	}
	return ""
}

func hasCode(err error, codes ...string) bool {
	return err != nil && slices.Contains(codes, code(err))
}

// Says reports whether err's text has any of the phrases. It is for errors
// that have no code or type of their own.
func Says(err error, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

// NoTable reports that a statement named a table that does not exist.
func NoTable(err error) bool { return hasCode(err, "42P01", "1146") }

// Duplicate reports that a key or a table exists already. PostgreSQL has three
// ways to tell the loser of a race to create a table.
func Duplicate(err error) bool { return hasCode(err, "23505", "42P07", "42710", "1062", "1050") }

// Denied reports a missing privilege.
func Denied(err error) bool { return hasCode(err, "42501", "1044", "1142", "1143", "1227") }

// withheld reports a function or a variable that the server lacks, or keeps from this account.
func withheld(err error) bool {
	return Denied(err) || hasCode(err, "42883", "0A000", "55000", "1064", "1193", "1235")
}

// OutOfRange reports an integer overflow.
func OutOfRange(err error) bool { return hasCode(err, "22003", "2200H", "1264", "1690") }

// rolledBack reports a deadlock or a serialization failure.
func rolledBack(err error) bool { return hasCode(err, "40001", "40P01", "1213", "1020") }

func refusedWrite(err error) bool { return hasCode(err, "25006", "1290", "1792", "1836") }

// permanent reports a fault of the account, the certificates or the schema.
func permanent(err error) bool {
	if storeconf.IsCertificateError(err) {
		return true
	}
	if hasCode(err, "08P01") { // PgBouncer gives every error this code.
		return Says(err, "authentication failed", "no such ", "does not exist", "SSL required", "unsupported startup parameter")
	}
	return Denied(err) || hasCode(err,
		"28000", "28P01", "1045", "1130", "1698", "1820", "1862", "3118", "3159", "4151", // login
		"3D000", "3F000", "1046", "1049", // no such database or schema
		"42703", "42804", "42809", "42883", "1054", // somebody else's table
		"42704", "22023", "1193", "1231", // a wrong setting
	)
}

// Explain names the server in err, marks what waiting will not cure as
// [store.ErrUnusable], and makes err match ctx's error if ctx has ended.
func Explain(ctx context.Context, server string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, store.ErrUnusable):
	case permanent(err):
		err = fmt.Errorf("%w: %w", store.ErrUnusable, err)
	case hasCode(err, "42P05", "26000"):
		err = fmt.Errorf("%w; behind a pooler in transaction mode, connect with default_query_exec_mode=exec", err)
	case ctx.Err() != nil && !errors.Is(err, ctx.Err()):
		err = fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return fmt.Errorf("%s: %w", server, err)
}
