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
	// A call that has asked every server backs off before the next round.
	firstBackoff = 5 * time.Millisecond
	maxBackoff   = 250 * time.Millisecond

	connectPoll       = time.Millisecond
	defaultRetryAfter = time.Second // for a server that names no delay
	maxDenials        = 3
)

// sendFunc asks one server. timeouts counts the servers that have been too slow in this call.
type sendFunc[T any] func(ctx context.Context, server firnv1.IDServiceClient, timeouts int) (T, error)

// callOptions say how long a call may take, and where it goes first.
type callOptions struct {
	deadline time.Time
	hedge    *hedgeDelay
	// Calls with the same affinity prefer the same server. With none, servers take turns.
	affinity string
	// avoidCoasting makes the reply of a coasting server the second choice.
	avoidCoasting bool
}

func (c *Client) newCallOptions(hedge *hedgeDelay, affinity string) callOptions {
	hedge.fit(c.cfg.Timeout)
	return callOptions{deadline: time.Now().Add(c.cfg.Timeout), hedge: hedge, affinity: affinity}
}

// attempt is a request to one server, with its result once it has ended.
type attempt[T any] struct {
	server *server
	link   *link
	value  T
	err    error
}

// failover is the state of one call. It asks each server at most once a round.
// When one is slow it asks the next as well, and takes the first good reply: a
// second reply only wastes IDs.
type failover[T any] struct {
	callOptions
	client *Client
	send   sendFunc[T]
	ended  chan *attempt[T]

	asked        []*server   // in this round
	pending      *attempt[T] // the latest attempt, until it ends or the hedge delay passes
	waitingSince time.Time   // for pending, or for a server to connect
	nextRoundAt  time.Time
	backoff      host.Backoff

	timeouts int
	denials  int
	// cause says why no server has answered so far.
	cause error
	// secondChoice is the result if no other server does better.
	secondChoice *attempt[T]
	// askAll keeps the second choice back until even failing servers have been asked.
	askAll bool
}

// call sends to one server after another until it succeeds, fails for a reason
// that another server would share, or runs out of time.
func call[T any](ctx context.Context, c *Client, options callOptions, send sendFunc[T]) (T, error) {
	options.hedge.fitContext(ctx)
	f := &failover[T]{
		callOptions:  options,
		client:       c,
		send:         send,
		ended:        make(chan *attempt[T]),
		waitingSince: time.Now(),
		backoff:      host.Backoff{First: firstBackoff, Limit: maxBackoff},
		cause:        errNoReply,
	}
	result := f.run(ctx)

	// Another call may have met a second identity meanwhile, which makes this reply unsafe too.
	if err := cmp.Or(c.stopped(), result.err); err != nil {
		var none T
		return none, err
	}
	return result.value, nil
}

func (f *failover[T]) run(callerCtx context.Context) *attempt[T] {
	// With the deadline, a server does not work on for a caller that is gone.
	ctx, cancel := context.WithDeadline(callerCtx, f.deadline)
	defer cancel()
	for f.client.stopped() == nil && ctx.Err() == nil {
		wakeAt, result := f.step(ctx)
		if result != nil {
			return result
		}
		select {
		case ended := <-f.ended:
			if f.record(ended) {
				return ended
			}
		case <-time.After(time.Until(wakeAt)):
		case <-f.hedge.shortened:
		case <-ctx.Done():
		case <-f.client.pool.ctx.Done():
		}
	}
	if f.secondChoice != nil {
		return f.secondChoice
	}
	return &attempt[T]{err: f.client.unavailable(callerCtx, f.cause)}
}

// step does what is due. It returns when to step again, or the call's result.
func (f *failover[T]) step(ctx context.Context) (wakeAt time.Time, result *attempt[T]) {
	now := time.Now()
	hedgeAt := f.waitingSince.Add(f.hedge.after(f.timeouts))
	if f.pending != nil {
		if now.Before(hedgeAt) {
			return hedgeAt, nil
		}
		return now, f.stopWaiting(now)
	}
	if now.Before(f.nextRoundAt) {
		return f.nextRoundAt, nil
	}

	choice := f.client.pool.choose(f.asked, f.affinity)
	switch {
	case choice.mayImprove && now.Before(hedgeAt):
		return now.Add(connectPoll), nil
	case f.settlesForSecondChoice(choice):
		return now, f.secondChoice
	case choice.best != nil:
		f.start(ctx, choice.best)
	case !choice.pausedUntil.IsZero():
		return now, f.waitOutPause(ctx, choice.pausedUntil)
	default:
		f.cause = cmp.Or(choice.lookupErr, f.cause)
		f.startRoundAt(now.Add(f.backoff.Next(f.client.pool.host)))
	}
	return now, nil
}

// stopWaiting counts the pending attempt as a timeout, though its reply is
// still welcome. It returns the second choice, if that is a good reply.
func (f *failover[T]) stopWaiting(now time.Time) *attempt[T] {
	f.client.pool.record(f.pending.server, f.pending.link, timedOut)
	f.timeouts++
	f.pending = nil
	f.waitingSince = now
	if f.secondChoice != nil && f.secondChoice.err == nil {
		return f.secondChoice
	}
	return nil
}

func (f *failover[T]) settlesForSecondChoice(next choice) bool {
	switch {
	case f.secondChoice == nil:
		return false
	case f.askAll:
		return next.best == nil
	default:
		return next.rank >= failing || f.denials >= maxDenials
	}
}

// waitOutPause is for when every server has asked for a pause. If the call
// would end before the first of them, it returns the failure at once.
func (f *failover[T]) waitOutPause(ctx context.Context, until time.Time) *attempt[T] {
	if !errors.Is(f.cause, ErrRateLimited) {
		f.cause = ErrRateLimited // It was another call that the servers refused.
	}
	deadline, _ := ctx.Deadline()
	if until.After(deadline) {
		left := time.Until(until).Round(time.Millisecond)
		return &attempt[T]{err: fmt.Errorf("%w for another %v: %w", ErrUnavailable, left, f.cause)}
	}
	f.startRoundAt(until)
	return nil
}

func (f *failover[T]) startRoundAt(at time.Time) {
	f.asked = nil
	f.nextRoundAt = at
}

// start sends to s in the background.
func (f *failover[T]) start(ctx context.Context, s *server) {
	pool := f.client.pool
	f.asked = append(f.asked, s)
	link, channel := pool.acquire(s)
	if link == nil {
		return
	}
	a := &attempt[T]{server: s, link: link}
	f.pending = a
	f.waitingSince = time.Now()
	timeouts := f.timeouts
	go func() {
		defer pool.release(link)
		a.value, a.err = f.send(ctx, firnv1.NewIDServiceClient(channel), timeouts)
		select {
		case f.ended <- a:
		case <-ctx.Done():
		}
	}()
}

// record learns from an attempt that has ended, and reports whether it is the call's result.
func (f *failover[T]) record(a *attempt[T]) bool {
	if a == f.pending {
		f.pending = nil
		f.waitingSince = time.Now()
	}
	if a.err != nil {
		return f.recordFailure(a)
	}
	pool := f.client.pool
	reply, _ := any(a.value).(*firnv1.IssueResponse)
	if !f.avoidCoasting || !reply.GetCoasting() {
		pool.record(a.server, a.link, served)
		return true
	}
	pool.record(a.server, a.link, coasted)
	f.secondChoice = a
	return !pool.hasNonCoasting(f.asked)
}

func (f *failover[T]) recordFailure(a *attempt[T]) (final bool) {
	pool := f.client.pool
	code := status.Code(a.err)
	refusal := errcode.FromGRPC(a.err)
	a.err = explain(a.err)
	switch {
	case code == codes.DeadlineExceeded || code == codes.Canceled:
		// The call is over, which says nothing of the server.
	case refusal != nil && refusal.Code == errcode.RateLimited:
		f.cause = a.err
		pool.pause(a.server, max(firstBackoff, cmp.Or(refusal.RetryAfter, defaultRetryAfter)))
	case code == codes.Unavailable && refusal == nil:
		pool.record(a.server, a.link, unreachable)
		if errcode.FromGRPC(f.cause) == nil { // A server's own reason says more.
			f.cause = a.err
		}
	case code == codes.Unavailable || errors.Is(a.err, ErrIdentityMismatch):
		f.cause = a.err
		pool.record(a.server, a.link, refused)
	case code == codes.Unimplemented || errors.Is(a.err, errNumbersTooLow):
		// However many servers lack what the call needs, the next one may have it.
		f.askAll = true
		f.secondChoice = cmp.Or(f.secondChoice, a)
	case isDenial(code):
		f.denials++
		f.secondChoice = cmp.Or(f.secondChoice, a)
	default:
		return true
	}
	return false
}

// isDenial reports whether waiting is of no use, though another server may
// agree. This one may not have loaded a new token yet, for example.
func isDenial(code codes.Code) bool {
	switch code {
	case codes.Unauthenticated, codes.PermissionDenied, codes.NotFound, codes.Internal, codes.ResourceExhausted:
		return true
	default:
		return false
	}
}

// unavailable is the error of a call that ran out of time.
func (c *Client) unavailable(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%w: %w: %w", ErrUnavailable, cause, ctx.Err())
	}
	return fmt.Errorf("%w (tried %s for %v): %w", ErrUnavailable, c.servers, c.cfg.Timeout, cause)
}
