package client

import (
	"context"
	"fmt"
	"time"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// Only so many large batches are fetched at once. More would be no faster, and
// would take all of a connection's streams from Next and from small batches.
const (
	bulkSize   = 1000
	bulkAtOnce = 32
)

// Fill fills ids with Snowflake IDs fresh from the servers, in as many calls
// as it takes. After an error, here as in the other Fill methods, ids is zeroed.
func (c *Client) Fill(ctx context.Context, ids []firn.ID) error {
	return fill(ctx, c, order{kind: firnv1.Kind_KIND_SNOWFLAKE}, ids, number[firn.ID])
}

// FillUUID7 fills ids with version 7 UUIDs made by the servers' clocks.
func (c *Client) FillUUID7(ctx context.Context, ids []uuid.UUID) error {
	return fill(ctx, c, order{kind: firnv1.Kind_KIND_UUID7}, ids, text(uuid.Parse))
}

// FillUUID4 fills ids with version 4 UUIDs.
func (c *Client) FillUUID4(ctx context.Context, ids []uuid.UUID) error {
	return fill(ctx, c, order{kind: firnv1.Kind_KIND_UUID4}, ids, text(uuid.Parse))
}

// FillULID fills ids with ULIDs made by the servers' clocks.
func (c *Client) FillULID(ctx context.Context, ids []ulid.ULID) error {
	return fill(ctx, c, order{kind: firnv1.Kind_KIND_ULID}, ids, text(ulid.Parse))
}

// order names a kind or a counter.
type order struct {
	kind    firnv1.Kind
	counter string
}

func (o order) numeric() bool { return o.kind == firnv1.Kind_KIND_SNOWFLAKE || o.counter != "" }

func (o order) count(reply *firnv1.IssueResponse) int {
	if o.numeric() {
		return len(reply.Ids)
	}
	return len(reply.TextIds)
}

// reader returns the i-th ID of a reply.
type reader[T any] func(reply *firnv1.IssueResponse, i int) (T, error)

func number[T ~int64](reply *firnv1.IssueResponse, i int) (T, error) { return T(reply.Ids[i]), nil }

func text[T any](parse func(string) (T, error)) reader[T] {
	return func(reply *firnv1.IssueResponse, i int) (T, error) { return parse(reply.TextIds[i]) }
}

func fill[T any](ctx context.Context, c *Client, o order, ids []T, read reader[T]) (err error) {
	defer func() {
		if err != nil {
			clear(ids)
		}
	}()
	if err := c.usable(ctx); err != nil {
		return err
	}
	for rest := ids; len(rest) > 0; {
		reply, err := c.issueInTurn(ctx, o, len(rest))
		if err != nil {
			return err
		}
		n := o.count(reply)
		for i := range n {
			if rest[i], err = read(reply, i); err != nil {
				return fmt.Errorf("a server sent a bad ID: %w", err)
			}
		}
		rest = rest[n:]
	}
	return nil
}

func (c *Client) refill(n int, hurry *haste) ([]int64, error) {
	reply, err := c.issue(context.Background(), c.newTerms(hurry), order{kind: firnv1.Kind_KIND_SNOWFLAKE}, n)
	return reply.GetIds(), err
}

func (c *Client) issueInTurn(ctx context.Context, o order, most int) (*firnv1.IssueResponse, error) {
	terms := c.newTerms(newHaste())
	if min(most, int(c.batchMost.Load())) >= bulkSize {
		select {
		case c.bulkTurns <- struct{}{}:
			defer func() { <-c.bulkTurns }()
		case <-ctx.Done():
			return nil, c.gaveUp(ctx, errNoReply)
		case <-time.After(time.Until(terms.deadline)):
			return nil, c.gaveUp(ctx, errNoReply)
		}
	}
	return c.issue(ctx, terms, o, most)
}

// issue fetches one batch, of 1 to most IDs.
func (c *Client) issue(ctx context.Context, terms terms, o order, most int) (*firnv1.IssueResponse, error) {
	return call(ctx, c, terms, func(ctx context.Context, server firnv1.IDServiceClient, silences int) (*firnv1.IssueResponse, error) {
		for {
			// A slow layout or a crowded server may never finish a whole batch in time.
			n := max(1, min(most, int(c.batchMost.Load()))>>(3*silences))
			reply, err := server.Issue(ctx, &firnv1.IssueRequest{Namespace: c.cfg.Namespace, Count: int32(n), Kind: o.kind, Counter: o.counter})
			if err == nil {
				return reply, c.checkReply(o, reply, n)
			}
			refusal := errcode.FromGRPC(err)
			if refusal == nil || refusal.Code != errcode.BadCount || refusal.Limit < 1 || refusal.Limit >= n {
				return nil, err
			}
			c.batchMost.Store(int64(refusal.Limit))
		}
	})
}

func (c *Client) checkReply(o order, reply *firnv1.IssueResponse, want int) error {
	switch got := o.count(reply); {
	case got != want:
		return fmt.Errorf("a server sent %d IDs when asked for %d", got, want)
	case o.numeric():
		return c.checkOrigin(reply, o.counter != "")
	}
	return nil
}
