package sqlfunc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// stopAttempts bounds how often a stop starts over after racing with an install.
const stopAttempts = 4

// Stop makes firn.next() fail from some time after the database's present, and
// records that time in the namespace. It never postpones a stop, and the time
// is later than asked if the function has already issued beyond it.
func Stop(ctx context.Context, target admin.Target, db *sql.DB, after time.Duration) (record.Reservation, error) {
	var none record.Reservation
	s, err := survey(ctx, db)
	if err != nil {
		return none, err
	}
	view, _, err := target.Inspect(ctx)
	if err != nil {
		return none, err
	}
	// A stop that the store would refuse must not begin.
	switch last := view.Last(); {
	case s.name == "":
		return none, errors.New("firn.next() has no worker in this database; apply its migration first, or run `firn sql install`")
	case s.namespace != view.Identity:
		return none, errors.New("the database issues IDs for another namespace; check --store and --namespace")
	case !s.atHome || !strings.HasSuffix(s.name, s.suffix(s.namespace)):
		return none, fmt.Errorf("this database is a copy or a restore, and cannot answer for the reservation %q; stop the original, or run `firn sql install` here first", s.name)
	case view.Changing() || view.Proposal.Token != "" || last.Live && last.Start >= layout.At(target.Host.Wall()):
		return none, errors.New("a change of layout or floor is under way; run this when it is in force")
	case view.Paired() && !view.Witnessed:
		return none, errors.New("the namespace has a witness; name it with --witness")
	}
	if _, ok := reservation(view.Last(), s.name); !ok {
		_, err := tell(ctx, db, s.name, 0, &view.Revision)
		return none, errors.Join(fmt.Errorf("the namespace no longer has the reservation %q, so firn.next() stops at once; `firn sql install` gives it another", s.name), err)
	}
	r, err := stopAt(ctx, target, db, s.name, layout.Millis(s.now).Add(after))
	if err != nil {
		err = fmt.Errorf("firn.next() may have a stop time that the namespace does not know; run this again, and then `firn sql install` if it is to go on: %w", err)
	}
	return r, err
}

// stopAt tells the function, then the store, and then the function again which
// revision has the stop. Only a script of a later one can take it away, and
// that was made by taking it out of the store.
func stopAt(ctx context.Context, target admin.Target, db *sql.DB, name string, at layout.Millis) (r record.Reservation, err error) {
	for range stopAttempts {
		last, err := tell(ctx, db, name, at, nil)
		if err != nil {
			return r, err
		}
		if _, err := target.StopDatabase(ctx, name, last); err != nil {
			return r, err
		}
		view, _, err := target.Inspect(ctx)
		if err != nil {
			return r, err
		}
		if last, err = tell(ctx, db, name, at, &view.Revision); err != nil {
			return r, err
		}
		if r, _ = reservation(view.Last(), name); r.Stop >= last {
			r.Stop = last
			return r, nil
		}
	}
	return r, errors.New("an install keeps taking the stop away")
}

// tell durably gives the function a stop time, and returns the last time that it can issue.
func tell(ctx context.Context, db *sql.DB, name string, at layout.Millis, revision *int64) (last layout.Millis, err error) {
	err = sqldb.Do(ctx, db, func(conn *sql.Conn) error {
		return sqldb.Returning(ctx, conn, []any{&last}, `SELECT firn.stop($1, $2, $3) WHERE `+sqldb.Durable, name, int64(at), revision)
	})
	return last, err
}
