package client

import (
	"context"
	"fmt"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/record"
)

// FillCounter fills ids from the blocks that the servers hold of an existing
// counter, or with the very next numbers of a strict one. For many single IDs
// of any other, [Client.Counter] is much faster.
func (c *Client) FillCounter(ctx context.Context, name string, ids []int64) error {
	name, err := counterName(name)
	if err != nil {
		clear(ids)
		return err
	}
	return fill(ctx, c, order{counter: name}, ids, readNumber[int64])
}

// LeaseBlock takes a block of an existing counter for the caller alone. The
// counter's very last block may hold fewer than size IDs.
func (c *Client) LeaseBlock(ctx context.Context, name string, size int64) (counter.Block, error) {
	return c.leaseBlock(ctx, name, size, false)
}

// leaseBlock may return a smaller block if it is for a buffer, since any size will do there.
func (c *Client) leaseBlock(ctx context.Context, name string, size int64, buffered bool) (counter.Block, error) {
	if err := c.usable(ctx); err != nil {
		return counter.Block{}, err
	}
	name, err := counterName(name)
	if err != nil {
		return counter.Block{}, err
	}
	if size < 1 || size > counter.MaxBlockSize {
		err := fmt.Errorf("%w: the block size is %d; use 1 to %d", counter.ErrInvalid, size, counter.MaxBlockSize)
		return counter.Block{}, err
	}

	send := func(ctx context.Context, server firnv1.IDServiceClient, _ int) (counter.Block, error) {
		request := &firnv1.LeaseBlockRequest{Namespace: c.cfg.Namespace, Counter: name, Buffered: buffered}
		for {
			request.Size = int32(size)
			if buffered {
				request.Size = int32(min(size, c.blockLimit.Load()))
			}
			reply, err := server.LeaseBlock(ctx, request)
			if err == nil {
				block := counter.Block{First: reply.First, Last: reply.Last}
				return block, c.checkServerIdentity(reply.NamespaceIdentity, true)
			}
			limit, ok := lowerLimit(err, int64(request.Size))
			if !ok || !buffered {
				return counter.Block{}, err
			}
			c.blockLimit.Store(limit)
		}
	}
	return call(ctx, c, c.newCallOptions(newHedgeDelay(), name), send)
}

// Counter returns a counter that hands out IDs in this process, from blocks
// that it leases through the servers. While the store is down, it draws on the
// numbers that the servers hold, as far as they are above its own last. The
// namespace is the client's, not cfg's. Close the counter before the client.
//
// A strict counter must not be buffered: its calls fail with
// [counter.ErrInvalid], and take no number. Use [Client.FillCounter].
func (c *Client) Counter(name string, cfg counter.Config) (*counter.Counter, error) {
	if err := c.usable(context.Background()); err != nil {
		return nil, err
	}
	name, err := counterName(name)
	if err != nil {
		return nil, err
	}
	return counter.New(newBlockSource(c, name).next, name, cfg)
}

func counterName(name string) (string, error) {
	name, err := record.CounterName(name)
	if err != nil {
		return "", fmt.Errorf("%w: %w", counter.ErrInvalid, err)
	}
	return name, nil
}
