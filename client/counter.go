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
	return fill(ctx, c, order{counter: name}, ids, number[int64])
}

// LeaseBlock takes a block of an existing counter for the caller alone. The
// counter's very last block may hold fewer than size IDs.
func (c *Client) LeaseBlock(ctx context.Context, name string, size int64) (counter.Block, error) {
	return c.leaseBlock(ctx, name, size, false)
}

func (c *Client) leaseBlock(ctx context.Context, name string, size int64, buffered bool) (block counter.Block, err error) {
	if err := c.usable(ctx); err != nil {
		return block, err
	}
	if name, err = counterName(name); err != nil {
		return block, err
	}
	if size < 1 || size > counter.MaxBlockSize {
		return block, fmt.Errorf("%w: the block size is %d; use 1 to %d", counter.ErrInvalid, size, counter.MaxBlockSize)
	}
	return call(ctx, c, c.newTerms(newHaste()), func(ctx context.Context, server firnv1.IDServiceClient, _ int) (counter.Block, error) {
		reply, err := server.LeaseBlock(ctx, &firnv1.LeaseBlockRequest{Namespace: c.cfg.Namespace, Counter: name, Size: int32(size), Buffered: buffered})
		if err == nil {
			err = c.checkOrigin(reply, true)
		}
		return counter.Block{First: reply.GetFirst(), Last: reply.GetLast()}, err
	})
}

// Counter returns a counter that hands out IDs in this process, from blocks
// that it leases through the servers. The namespace is the client's, not
// cfg's. Close the counter before the client.
//
// A strict counter must not be buffered: its calls fail with
// [counter.ErrInvalid], and take no number. Use [Client.FillCounter].
func (c *Client) Counter(name string, cfg counter.Config) (*counter.Counter, error) {
	if err := c.usable(context.Background()); err != nil {
		return nil, err
	}
	return counter.New(func(ctx context.Context, size int64) (counter.Block, error) {
		return c.leaseBlock(ctx, name, size, true)
	}, name, cfg)
}

func counterName(name string) (string, error) {
	name, err := record.CounterName(name)
	if err != nil {
		return "", fmt.Errorf("%w: %w", counter.ErrInvalid, err)
	}
	return name, nil
}
