package ticket

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
)

// rest is how long a server that failed is tried only as a last resort.
const rest = time.Second

// drawAttempts allows for two checks that each mend the row, one that passes, and a draw.
const drawAttempts = 4

const raiseAdvice = "raise its last_id above every ID in use with `firn recover` or ticket.Raise"

var (
	errMarked   = fmt.Errorf("%w and would repeat IDs; %s", ErrSetBack, raiseAdvice)
	errRestored = fmt.Errorf("its lineage shows a restore or a failover, so %w and could repeat IDs; %s",
		ErrSetBack, raiseAdvice)
)

// member is one server, and what this process knows of it.
type member struct {
	name   string
	offset int
	db     *sql.DB
	table  sqldb.Table
	log    *slog.Logger
	server atomic.Pointer[sqldb.Server] // nil until it has answered

	mu      sync.Mutex
	highest int64     // the highest last_id seen
	setBack bool      // seen to be, and no write of that has been acknowledged yet
	retryAt time.Time // zero while it works
	// checked says that the row has been found current, under this lineage.
	checked bool
	lineage string
}

// draw takes n IDs and returns the lowest.
func (m *member) draw(ctx context.Context, s set, floor, n int64) (int64, error) {
	for range drawAttempts {
		m.mu.Lock()
		trusted, lineage := m.checked && !m.setBack, m.lineage
		m.mu.Unlock()
		if trusted {
			last, err := m.bump(ctx, s, lineage, floor, n)
			if err == nil {
				m.note(last)
				return last - (n-1)*int64(len(s.ids())), nil
			}
			if !errors.Is(err, errDeclined) {
				return 0, err
			}
		}
		if err := m.check(ctx, s); err != nil {
			return 0, err
		}
	}
	// Only a row that changes between the two statements gets here.
	return 0, errDeclined
}

// check says why the row may not issue, or mends it, or notes that it is fit.
func (m *member) check(ctx context.Context, s set) error {
	seen := m.seen()
	r, err := m.read(ctx)
	if err != nil {
		return err
	}
	if err := r.fits(s, m.offset, len(s.ids())); err != nil {
		return err
	}
	m.mu.Lock()
	// A mark that was only read may not last, so it does not clear m.setBack.
	m.setBack = m.setBack || r.state != stateSetBack && r.lastID < seen
	setBack := m.setBack
	m.mu.Unlock()
	switch {
	case setBack:
		return both(fmt.Errorf("its last_id went from %d to %d: %w", seen, r.lastID, errMarked), m.mark(ctx, r))
	case r.restored():
		return both(errRestored, m.mark(ctx, r))
	case r.state == stateSetBack:
		return errMarked
	case r.state == stateJoined:
		// The first start was cut short, after every server had agreed.
		return m.record(ctx, r, stateReady)
	case r.lineage != r.recorded && len(r.lineage) >= len(r.recorded):
		// The row has no lineage yet, or the server has a newer name for the same one.
		return m.record(ctx, r, r.state)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.checked, m.lineage = true, r.lineage
	return nil
}

// mark stops the row for every process, since one that starts later may see no sign of the loss.
func (m *member) mark(ctx context.Context, r row) error {
	err := m.record(ctx, r, stateSetBack)
	if err == nil {
		m.mu.Lock()
		m.setBack = false
		m.mu.Unlock()
	}
	return err
}

// seen returns the highest last_id so far. Take it before the statement that it
// is compared with, so that no concurrent draw can pass for a set-back.
func (m *member) seen() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.highest
}

func (m *member) note(lastID int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.highest = max(m.highest, lastID)
}

// inTurn reports whether a call should try m in its turn. Once a failed server
// has rested, one call that can try it first does so, while the rest go round it.
func (m *member) inTurn(first bool, timeout time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.retryAt.IsZero() {
		return true
	}
	if !first || time.Now().Before(m.retryAt) {
		return false
	}
	m.retryAt = time.Now().Add(timeout)
	return true
}

func (m *member) failed(ctx context.Context, err error) {
	if m.setRetry(time.Now().Add(rest)).IsZero() {
		m.log.WarnContext(ctx, "a ticket server cannot issue", "err", err)
	}
}

func (m *member) succeeded(ctx context.Context) {
	if !m.setRetry(time.Time{}).IsZero() {
		m.log.InfoContext(ctx, "a ticket server issues again", "server", m.name)
	}
}

func (m *member) setRetry(at time.Time) (before time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before, m.retryAt = m.retryAt, at
	return before
}

// do runs work on one connection. The first time, it learns the server's
// dialect and warns about its settings.
func (m *member) do(ctx context.Context, work func(*sql.Conn, *sqldb.Server) error) error {
	server := m.server.Load()
	if server == nil {
		var err error
		if server, err = sqldb.Identify(ctx, m.db, m.table); err != nil {
			return err
		}
		if err := server.FindLineage(ctx, m.db); err != nil {
			return err
		}
		if err := server.Warn(ctx, m.db, m.log, m.name); err != nil {
			return err
		}
		m.server.Store(server)
	}
	err := sqldb.Do(ctx, m.db, func(conn *sql.Conn) error { return work(conn, server) })
	if sqldb.Denied(err) {
		m.server.Store(nil) // It may be only the lineage that the account can no longer read.
	}
	return err
}
