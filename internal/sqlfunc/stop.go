package sqlfunc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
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
	if err := s.canStop(target, view); err != nil {
		return none, err
	}
	if _, ok := reservation(view.Last(), s.Name); !ok {
		_, err := tell(ctx, db, s.Name, 0, false)
		return none, errors.Join(fmt.Errorf("the namespace no longer has the reservation %q, "+
			"so firn.next() stops at once; `firn sql install` gives it workers again", s.Name), err)
	}
	r, err := stopAt(ctx, target, db, s.Name, s.now.Add(after))
	if err != nil {
		err = fmt.Errorf("firn.next() may have a stop time that the namespace does not know; "+
			"run this again, and then `firn sql install` if it is to go on: %w", err)
	}
	return r, err
}

// canStop refuses a stop that this database cannot answer for, or that the store would not record.
func (s site) canStop(target admin.Target, view replica.View) error {
	last := view.Last()
	switch {
	case s.Name == "" || s.Pool == "":
		return fmt.Errorf("firn.next() in %q has no workers from this release; run `firn sql install` first",
			s.database)
	case s.Namespace != view.Identity:
		return fmt.Errorf("%q issues IDs for another namespace; check --store and --namespace", s.database)
	case !s.atHome():
		return fmt.Errorf("%q is a copy or a restore, and cannot answer for the reservation %q; "+
			"name the original, or run `firn sql install` here first", s.database, s.Name)
	case last.Live && last.Start >= layout.At(target.Host.Wall()):
		return errors.New("a change of layout or floor is under way; run this when it is in force")
	case view.Refusal != nil:
		return view.Refusal
	}
	return nil
}

// stopAt tells the function, then the store, and then the function again. In
// between, no install starts. One that had started fails, since the state has
// changed. The second telling undoes an install that a rival stop let through.
func stopAt(ctx context.Context, target admin.Target, db *sql.DB, name string,
	at layout.Millis) (record.Reservation, error) {
	for range stopAttempts {
		last, err := tell(ctx, db, name, at, true)
		if err != nil {
			return record.Reservation{}, err
		}
		r, err := target.StopDatabase(ctx, name, last)
		if err != nil {
			return r, err
		}
		if last, err = tell(ctx, db, name, at, false); err != nil {
			return r, err
		}
		if r.Stop >= last {
			r.Stop = last
			return r, nil
		}
	}
	return record.Reservation{}, errors.New("an install keeps taking the stop away")
}

// tell durably gives the function a stop time, and returns the last time that it can issue.
func tell(ctx context.Context, db *sql.DB, name string, at layout.Millis,
	stopping bool) (last layout.Millis, err error) {
	const query = `SELECT firn.halt($1, $2, $3) WHERE ` + sqldb.Durable
	err = sqldb.Do(ctx, db, func(conn *sql.Conn) error {
		return sqldb.Returning(ctx, conn, []any{&last}, query, name, int64(at), stopping)
	})
	return last, err
}
