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
	bulkSize     = 1000
	maxBulkCalls = 32
)

// Fill fills ids with Snowflake IDs fresh from the servers, in as many calls
// as it takes. After an error, here as in the other Fill methods, ids is zeroed.
func (c *Client) Fill(ctx context.Context, ids []firn.ID) error {
	return fill(ctx, c, order{kind: firnv1.Kind_KIND_SNOWFLAKE}, ids, readNumber[firn.ID])
}

// FillUUID7 fills ids with version 7 UUIDs made by the servers' clocks.
func (c *Client) FillUUID7(ctx context.Context, ids []uuid.UUID) error {
	return fill(ctx, c, order{kind: firnv1.Kind_KIND_UUID7}, ids, readText(uuid.Parse))
}

// FillUUID4 fills ids with version 4 UUIDs.
func (c *Client) FillUUID4(ctx context.Context, ids []uuid.UUID) error {
	return fill(ctx, c, order{kind: firnv1.Kind_KIND_UUID4}, ids, readText(uuid.Parse))
}

// FillULID fills ids with ULIDs made by the servers' clocks.
func (c *Client) FillULID(ctx context.Context, ids []ulid.ULID) error {
	return fill(ctx, c, order{kind: firnv1.Kind_KIND_ULID}, ids, readText(ulid.Parse))
}

// order names a kind or a counter.
type order struct {
	kind    firnv1.Kind
	counter string
	// buffered says that the numbers are for later, which a strict counter refuses.
	buffered bool
	// accept, if set, may refuse one server's numbers.
	accept func(numbers []int64) error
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

func readNumber[T ~int64](reply *firnv1.IssueResponse, i int) (T, error) { return T(reply.Ids[i]), nil }

func readText[T any](parse func(string) (T, error)) reader[T] {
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
			rest[i], err = read(reply, i)
			if err != nil {
				return fmt.Errorf("a server sent a bad ID: %w", err)
			}
		}
		rest = rest[n:]
	}
	return nil
}

// refill is the buffer's [fetchFunc].
func (c *Client) refill(n int, hedge *hedgeDelay) ([]int64, error) {
	snowflakes := order{kind: firnv1.Kind_KIND_SNOWFLAKE}
	reply, err := c.issue(context.Background(), c.newCallOptions(hedge, ""), snowflakes, n)
	return reply.GetIds(), err
}

// issueInTurn is issue, but a large batch first waits for one of the bulk slots.
func (c *Client) issueInTurn(ctx context.Context, o order, wanted int) (*firnv1.IssueResponse, error) {
	options := c.newCallOptions(newHedgeDelay(), o.counter)
	if c.batchSize(wanted) >= bulkSize {
		select {
		case c.bulkSlots <- struct{}{}:
			defer func() { <-c.bulkSlots }()
		case <-ctx.Done():
			return nil, c.unavailable(ctx, errNoReply)
		case <-time.After(time.Until(options.deadline)):
			return nil, c.unavailable(ctx, errNoReply)
		}
	}
	return c.issue(ctx, options, o, wanted)
}

func (c *Client) batchSize(wanted int) int { return min(wanted, int(c.batchLimit.Load())) }

// issue fetches one batch, of 1 to wanted IDs.
func (c *Client) issue(ctx context.Context, options callOptions, o order, wanted int) (*firnv1.IssueResponse, error) {
	// Only Snowflake IDs are the worse for coasting. A counter's reply that was
	// passed over would leave a gap.
	options.avoidCoasting = o.kind == firnv1.Kind_KIND_SNOWFLAKE

	send := func(ctx context.Context, server firnv1.IDServiceClient, timeouts int) (*firnv1.IssueResponse, error) {
		for {
			// A slow layout or a crowded server may never finish a whole batch in
			// time, so each timeout cuts the batch to an eighth.
			count := max(1, c.batchSize(wanted)>>(3*timeouts))
			reply, err := server.Issue(ctx, &firnv1.IssueRequest{
				Namespace: c.cfg.Namespace,
				Count:     int32(count),
				Kind:      o.kind,
				Counter:   o.counter,
				Buffered:  o.buffered,
			})
			if err == nil {
				return reply, c.checkReply(o, reply, count)
			}
			limit, ok := lowerLimit(err, int64(count))
			if !ok {
				return nil, err
			}
			c.batchLimit.Store(limit)
		}
	}
	return call(ctx, c, options, send)
}

// lowerLimit returns the most that a server allows, if it refused a request for being larger.
func lowerLimit(err error, requested int64) (limit int64, ok bool) {
	refusal := errcode.FromGRPC(err)
	if refusal == nil || refusal.Code != errcode.BadCount && refusal.Code != errcode.Forbidden {
		return 0, false
	}
	limit = int64(refusal.Limit)
	return limit, 1 <= limit && limit < requested
}

func (c *Client) checkReply(o order, reply *firnv1.IssueResponse, want int) error {
	got := o.count(reply)
	if got != want {
		return fmt.Errorf("a server sent %d IDs when asked for %d", got, want)
	}
	if !o.numeric() {
		return nil
	}
	if err := c.checkServerIdentity(reply.NamespaceIdentity, o.counter != ""); err != nil {
		return err
	}
	if o.accept != nil {
		return o.accept(reply.Ids)
	}
	return nil
}
