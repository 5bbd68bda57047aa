package client

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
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
		reply, n, err := c.issue(ctx, o, len(rest))
		if err != nil {
			return err
		}
		for i := range n {
			if rest[i], err = read(reply, i); err != nil {
				return fmt.Errorf("a server sent a bad ID: %w", err)
			}
		}
		rest = rest[n:]
	}
	return nil
}

func (c *Client) refill(n int) ([]int64, error) {
	reply, _, err := c.issue(context.Background(), order{kind: firnv1.Kind_KIND_SNOWFLAKE}, n)
	return reply.GetIds(), err
}

// issue fetches one batch of n IDs, where n is from 1 to most.
func (c *Client) issue(ctx context.Context, o order, most int) (reply *firnv1.IssueResponse, n int, err error) {
	err = c.call(ctx, func(ctx context.Context, server firnv1.IDServiceClient) (err error) {
		for {
			n = min(most, int(c.batchMost.Load()))
			reply, err = server.Issue(ctx, &firnv1.IssueRequest{Count: int32(n), Kind: o.kind, Counter: o.counter})
			if err == nil {
				return c.checkReply(o, reply, n)
			}
			if status.Code(err) == codes.DeadlineExceeded {
				most = max(1, n/8) // a slow layout or a crowded server may never finish n in time
			}
			refusal := errcode.FromGRPC(err)
			if refusal == nil || refusal.Limit < 1 || refusal.Limit >= n {
				return err
			}
			c.batchMost.Store(int64(refusal.Limit))
		}
	})
	if err != nil {
		return nil, 0, err
	}
	return reply, n, nil
}

func (c *Client) checkReply(o order, reply *firnv1.IssueResponse, want int) error {
	got := len(reply.TextIds)
	if o.numeric() {
		got = len(reply.Ids)
		if err := c.checkIdentity(reply.NamespaceIdentity); err != nil {
			return err
		}
	}
	if got != want {
		return fmt.Errorf("a server sent %d IDs when asked for %d", got, want)
	}
	return nil
}
