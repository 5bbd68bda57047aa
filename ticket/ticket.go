// Package ticket hands out IDs from ticket servers: databases that each count
// by the same increment from an offset of their own. Of two servers, one gives
// the odd IDs and the other the even ones. They are used in turn, and while one
// is down the others carry on. A single server counts 1, 2, 3 in strict order.
//
// Every call is a commit on a database, which may be MySQL, MariaDB or
// PostgreSQL. The servers remember which of them form the set, and in which
// order, so a list that would repeat IDs is refused.
//
// This package imports no driver. Package ticketurl opens URLs.
package ticket

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/errs"
)

// MaxServers bounds the size of a set.
const MaxServers = 64

var (
	// ErrMismatch reports that the list is not the set that the servers
	// remember: it is in another order, longer or shorter, repeats a server, or
	// has a stranger in it.
	ErrMismatch = errors.New("the list of ticket servers is not the one that they were set up with")

	// ErrSetBack reports a server that has forgotten IDs that it gave out,
	// or may have: its table was emptied, it was restored, or a replica took its
	// place. It also matches the root package's error of that name.
	ErrSetBack = error(setBack{})

	// ErrExhausted reports that a server has reached the largest ID.
	ErrExhausted = errors.New("the ticket server has too few IDs left below 2^63")

	// ErrUnavailable reports that no server could issue. It wraps each one's error.
	ErrUnavailable = errors.New("no ticket server can issue")
)

type setBack struct{}

func (setBack) Error() string { return "the ticket server was set back" }
func (setBack) Unwrap() error { return errs.ErrSetBack }

// Server is one database of a set.
type Server struct {
	// DB leads to the primary. It stays yours to close.
	DB *sql.DB
	// Table is NAME or SCHEMA.NAME, in lower case. The default is
	// "firn_tickets". Each table is a separate series of IDs.
	Table string
	// Name stands for the server in errors and warnings, beside its number.
	Name string
}

// Config is the settings of a [Source]. The zero value is ready to use.
type Config struct {
	// Floor makes every ID greater than it. Set it to the highest ID in use
	// when tickets take over from something else. At the first start the
	// servers store it.
	Floor firn.ID
	// Timeout is how long one server may take before the next is tried. The
	// default is 5 s. A caller's deadline shortens it, to leave the others time.
	Timeout time.Duration
	// Logger is told when the set is created, and when a server fails or
	// returns. The default is [slog.Default].
	Logger *slog.Logger
}

// Source issues IDs from a set of ticket servers. It is safe for concurrent
// use, and holds nothing that needs closing.
type Source struct {
	members []*member
	set     set
	floor   int64
	timeout time.Duration
	log     *slog.Logger
	turn    atomic.Uint32
}

var _ firn.Source = (*Source)(nil)

// New checks the list against what the servers remember. Every process must
// list the same servers in the same order.
//
// The first start creates the tables, and needs every server. After that one
// is enough, and each of the others is checked when it answers.
func New(ctx context.Context, servers []Server, cfg Config) (*Source, error) {
	s, err := newSource(ctx, servers, cfg)
	if err != nil {
		return nil, err
	}
	if err := s.join(ctx); err != nil {
		return nil, err
	}
	// Short-lived processes would otherwise all draw from the first server.
	s.turn.Store(rand.Uint32())
	return s, nil
}

// newSource checks its arguments and does no I/O.
func newSource(ctx context.Context, servers []Server, cfg Config) (*Source, error) {
	switch {
	case ctx == nil:
		return nil, errs.ErrNilContext
	case len(servers) == 0 || len(servers) > MaxServers:
		return nil, fmt.Errorf("a set has 1 to %d ticket servers, not %d", MaxServers, len(servers))
	case cfg.Floor < 0:
		return nil, fmt.Errorf("the ticket floor %d is negative", int64(cfg.Floor))
	case cfg.Timeout < 0:
		return nil, fmt.Errorf("the ticket timeout %v is negative", cfg.Timeout)
	}
	s := &Source{floor: int64(cfg.Floor), timeout: cmp.Or(cfg.Timeout, 5*time.Second), log: cmp.Or(cfg.Logger, slog.Default())}
	for i, server := range servers {
		name := fmt.Sprint("ticket server ", i+1)
		if server.Name != "" {
			name += " (" + server.Name + ")"
		}
		if server.DB == nil {
			return nil, fmt.Errorf("%s has a nil DB", name)
		}
		table, err := sqldb.ParseTable(server.Table, "firn_tickets")
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		s.members = append(s.members, &member{name: name, offset: i + 1, db: server.DB, table: table, log: s.log})
	}
	return s, nil
}

// Next returns one ID.
func (s *Source) Next(ctx context.Context) (firn.ID, error) {
	first, err := s.draw(ctx, 1)
	return firn.ID(first), err
}

// Fill sets every element of ids, in rising order, with one commit on one
// server. After an error ids is unchanged.
func (s *Source) Fill(ctx context.Context, ids []firn.ID) error {
	if len(ids) == 0 {
		return nil
	}
	first, err := s.draw(ctx, int64(len(ids)))
	if err != nil {
		return err
	}
	for i := range ids {
		ids[i] = firn.ID(first + int64(i)*int64(len(s.members)))
	}
	return nil
}

// draw takes n IDs from the first server that can give them, and returns the
// lowest. A failed attempt may leave a gap, but its IDs are never used.
func (s *Source) draw(ctx context.Context, n int64) (int64, error) {
	if s == nil || len(s.members) == 0 {
		return 0, errors.New("the ticket source was not made by New or Open")
	}
	var failures error
	order := s.order()
	for i, m := range order {
		if err := errs.ContextErr(ctx); err != nil {
			return 0, both(err, failures)
		}
		attempt, cancel := s.share(ctx, len(order)-i)
		first, err := m.draw(attempt, s.set, s.floor, n)
		err = sqldb.Explain(attempt, m.name, err)
		cancel()
		if err == nil {
			m.succeeded(ctx)
			return first, nil
		}
		if ctx.Err() == nil {
			m.failed(ctx, err)
		}
		failures = both(failures, err)
	}
	return 0, fmt.Errorf("%w: %w", ErrUnavailable, failures)
}

// order lists the servers from the one whose turn it is, with those that have
// just failed at the end.
func (s *Source) order() []*member {
	count := len(s.members)
	start := int(s.turn.Add(1) % uint32(count))
	order := make([]*member, 0, count)
	var resting []*member
	for i := range count {
		if m := s.members[(start+i)%count]; m.inTurn(len(order) == 0, s.timeout) {
			order = append(order, m)
		} else {
			resting = append(resting, m)
		}
	}
	return append(order, resting...)
}

// share bounds the first of several steps, so that the rest have time too.
func (s *Source) share(ctx context.Context, steps int) (context.Context, context.CancelFunc) {
	timeout := s.timeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)/time.Duration(steps))
	}
	return context.WithTimeout(ctx, timeout)
}

// both is errors.Join on one line.
func both(a, b error) error {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return fmt.Errorf("%w; %w", a, b)
}
