package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/service/errcode"
)

const (
	firstPause   = 5 * time.Millisecond // between rounds of all the servers
	longestPause = 250 * time.Millisecond
	settlePoll   = time.Millisecond
	defaultRest  = time.Second // for a server that names no delay
	mostDenials  = 3
)

// attempt asks one server. silences counts those that have not answered in time.
type attempt[T any] func(ctx context.Context, server firnv1.IDServiceClient, silences int) (T, error)

// terms are the limits of one call.
type terms struct {
	deadline time.Time
	hurry    *haste
}

func (c *Client) newTerms(hurry *haste) terms {
	hurry.within(c.cfg.Timeout)
	return terms{time.Now().Add(c.cfg.Timeout), hurry}
}

// outcome is an attempt, with its result once it has ended.
type outcome[T any] struct {
	server *server
	link   *link
	value  T
	err    error
}

// tour is one call's way through the servers. It asks each at most once a
// round. When one is silent it asks the next as well, and takes the first good
// reply: an extra reply only wastes IDs.
type tour[T any] struct {
	terms
	client *Client
	try    attempt[T]
	ended  chan *outcome[T]

	asked   []*server
	awaited *outcome[T] // the latest attempt, until it ends or its time is up
	since   time.Time   // when the wait for it, or for a server to ask, began
	askAt   time.Time   // no server is asked before this
	pause   host.Backoff

	silences, denials int
	cause             error
	// second is the result if no other server does better.
	second *outcome[T]
}

// call runs try against one server after another until it succeeds, fails for
// a reason that another server would share, or runs out of time.
func call[T any](ctx context.Context, c *Client, terms terms, try attempt[T]) (value T, err error) {
	terms.hurry.suit(ctx)
	t := &tour[T]{
		terms: terms, client: c, try: try, ended: make(chan *outcome[T]),
		since: time.Now(), pause: host.Backoff{First: firstPause, Limit: longestPause}, cause: errNoReply,
	}
	result := t.run(ctx)
	if err := c.stopped(); err != nil {
		return value, err
	}
	if result.err != nil {
		return value, result.err
	}
	return result.value, nil
}

func (t *tour[T]) run(ctx context.Context) *outcome[T] {
	// With the deadline, a server does not work on for a caller that is gone.
	attempts, cancel := context.WithDeadline(ctx, t.deadline)
	defer cancel()
	for t.client.stopped() == nil && attempts.Err() == nil {
		wake, result := t.advance(attempts)
		if result != nil {
			return result
		}
		select {
		case o := <-t.ended:
			if result := t.judge(o); result != nil {
				return result
			}
		case <-time.After(time.Until(wake)):
		case <-t.hurry.changed:
		case <-attempts.Done():
		case <-t.client.pool.ctx.Done():
		}
	}
	if t.second != nil {
		return t.second
	}
	return &outcome[T]{err: t.client.gaveUp(ctx, t.cause)}
}

// advance does what is due. It returns when to look again, or the call's result.
func (t *tour[T]) advance(ctx context.Context) (wake time.Time, result *outcome[T]) {
	pool, now := t.client.pool, time.Now()
	due := t.since.Add(t.hurry.after(t.silences))
	if t.awaited != nil {
		if now.Before(due) {
			return due, nil
		}
		pool.note(t.awaited.server, t.awaited.link, keptSilent)
		t.silences++
		t.awaited, t.since = nil, now
		if t.second != nil && t.second.err == nil {
			return now, t.second
		}
		return now, nil
	}
	if now.Before(t.askAt) {
		return t.askAt, nil
	}
	switch v := pool.survey(t.asked); {
	case v.unsettled && now.Before(due):
		return now.Add(settlePoll), nil
	case t.second != nil && (v.rank >= failing || t.denials >= mostDenials):
		return now, t.second
	case v.best != nil:
		t.ask(ctx, v.best)
	case !v.restUntil.IsZero():
		if !errors.Is(t.cause, ErrRateLimited) {
			t.cause = ErrRateLimited // another call was told
		}
		if end, _ := ctx.Deadline(); v.restUntil.After(end) {
			return now, &outcome[T]{err: fmt.Errorf("%w for another %v: %w", ErrUnavailable, v.restUntil.Sub(now).Round(time.Millisecond), t.cause)}
		}
		t.asked, t.askAt = nil, v.restUntil
	default:
		if v.lookupErr != nil {
			t.cause = v.lookupErr
		}
		t.asked, t.askAt = nil, now.Add(t.pause.Next(pool.host))
	}
	return now, nil
}

func (t *tour[T]) ask(ctx context.Context, s *server) {
	pool := t.client.pool
	t.asked = append(t.asked, s)
	l, channel := pool.borrow(s)
	if l == nil {
		return
	}
	o, silences := &outcome[T]{server: s, link: l}, t.silences
	t.awaited, t.since = o, time.Now()
	go func() {
		defer pool.giveBack(l)
		o.value, o.err = t.try(ctx, firnv1.NewIDServiceClient(channel), silences)
		select {
		case t.ended <- o:
		case <-ctx.Done():
		}
	}()
}

// judge learns from an attempt, and returns it if it is the call's result.
func (t *tour[T]) judge(o *outcome[T]) *outcome[T] {
	pool := t.client.pool
	if o == t.awaited {
		t.awaited, t.since = nil, time.Now()
	}
	if o.err == nil {
		if reply, ok := any(o.value).(*firnv1.IssueResponse); !ok || !reply.Coasting {
			pool.note(o.server, o.link, served)
			return o
		}
		pool.note(o.server, o.link, coasted)
		if t.second = o; pool.hasFresher(t.asked) {
			return nil
		}
		return o
	}
	code, refusal := status.Code(o.err), errcode.FromGRPC(o.err)
	o.err = explain(o.err)
	switch {
	case code == codes.DeadlineExceeded || code == codes.Canceled:
	case refusal != nil && refusal.Code == errcode.RateLimited:
		t.cause = o.err
		pool.rest(o.server, max(firstPause, cmp.Or(refusal.RetryAfter, defaultRest)))
	case code == codes.Unavailable && refusal == nil:
		pool.note(o.server, o.link, unreachable)
		if errcode.FromGRPC(t.cause) == nil { // a server's own reason says more
			t.cause = o.err
		}
	case code == codes.Unavailable || errors.Is(o.err, ErrIdentityMismatch):
		t.cause = o.err
		pool.note(o.server, o.link, refused)
	case mayDiffer(code):
		if t.denials++; t.second == nil {
			t.second = o
		}
	default:
		return o
	}
	return nil
}

// mayDiffer says that another server may well say yes, though waiting will not
// help: this one has an older file of tokens, say, or another namespace.
func mayDiffer(code codes.Code) bool {
	switch code {
	case codes.Unauthenticated, codes.PermissionDenied, codes.NotFound, codes.Unimplemented, codes.Internal, codes.ResourceExhausted:
		return true
	default:
		return false
	}
}

func (c *Client) gaveUp(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%w: %w: %w", ErrUnavailable, cause, ctx.Err())
	}
	return fmt.Errorf("%w (tried %s for %v): %w", ErrUnavailable, c.servers, c.cfg.Timeout, cause)
}
