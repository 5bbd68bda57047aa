package firn

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/lease"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// Source hands out IDs. A [Generator] is one, and so is the service's client,
// so a program can take either.
type Source interface {
	Next(ctx context.Context) (ID, error)
	Fill(ctx context.Context, ids []ID) error
}

// Generator issues IDs that strictly increase, and that no other generator of
// its namespace issues. It is safe for concurrent use, and one is enough for
// a process. Get one from [Open].
type Generator struct {
	issuer          *issue.Issuer
	keeper          *lease.Keeper
	events          *notifier
	namespace, node string

	closing sync.Once
}

var (
	errNoStore   = errors.New("the store is nil, and there is no default one")
	errNotOpened = issue.ErrNotOpened
)

// Open claims a worker in st. The namespace must exist (see [CreateNamespace]),
// unless it is the first of a local or in-memory store.
//
// While the store is out of reach or no worker is free, Open logs why and
// tries again until ctx ends. If ctx has no deadline, it gives up after two TTLs
// in which nobody has claimed or released a worker (but gives a store that is
// merely slow 30 s), or after ten minutes. ctx has no effect afterwards. st must
// stay open until the generator is closed.
func Open(ctx context.Context, st store.Store, cfg Config) (*Generator, error) {
	if err := checkArguments(ctx, st); err != nil {
		return nil, err
	}
	resolved, err := cfg.resolve(st)
	if err != nil {
		return nil, err
	}
	if _, ok := ctx.Deadline(); !ok {
		resolved.Patience = 2 * resolved.TTL
	}
	ctx, cancel := bounded(ctx, max(2*resolved.TTL, 10*time.Minute))
	defer cancel()
	events := newNotifier(resolved.Logger, cfg.OnEvent)
	defer events.flush(ctx)
	resolved.Alert = events.raise

	keeper, err := openKeeper(ctx, st, resolved)
	if err != nil {
		return nil, err
	}
	return &Generator{issuer: keeper.Issuer, keeper: keeper, events: events, namespace: resolved.Namespace, node: resolved.Node}, nil
}

func checkArguments(ctx context.Context, st store.Store) error {
	switch {
	case ctx == nil:
		return errs.ErrNilContext
	case st == nil:
		return errNoStore
	}
	return replica.CheckStore(st)
}

// bounded gives ctx a deadline if it has none.
func bounded(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, limit)
}

// Next returns a new ID. It does no I/O and does not allocate.
//
// It waits when the tick's sequence is used up, when the clock is slightly
// behind, or for a new lease after a pause or a leap of the clock. ctx bounds
// that wait and is otherwise not consulted.
func (g *Generator) Next(ctx context.Context) (ID, error) {
	if g == nil { // The issuer checks itself, which keeps this small enough to inline.
		return 0, errNotOpened
	}
	id, err := g.issuer.Next(ctx)
	return ID(id), err
}

// Fill fills ids with new IDs in rising order, at a fraction of the cost of
// calling [Generator.Next] for each. After an error all of ids is zero. A large
// Fill takes turns with other callers, and does not starve them. Once half of a
// [Coast]'s reserve is used, large calls fail with [ErrFenced] before small ones.
func (g *Generator) Fill(ctx context.Context, ids []ID) error {
	if g == nil || g.issuer == nil {
		return errNotOpened
	}
	return issue.Fill(ctx, g.issuer, ids)
}

// Close stops issuing at once and releases the workers, giving the store five
// seconds. An error means only that they stay held until their leases end.
// Later calls return nil.
func (g *Generator) Close() (err error) {
	if g == nil || g.issuer == nil {
		return nil
	}
	g.closing.Do(func() { err = g.keeper.Close() })
	g.events.flush(context.Background())
	return err
}
