package client

import (
	"context"
	"fmt"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/counter"
)

// maxFormattedBatch is the most numbers that a server formats in one call.
const maxFormattedBatch = 1000

// Formatted is a counter that was created with a format, and so gives text such
// as ORD-20261229-0042. Each call asks a server, which dates the number.
type Formatted struct {
	client *Client
	name   string
}

// Formatted returns the named counter. It does no I/O, and needs no closing.
func (c *Client) Formatted(name string) Formatted { return Formatted{client: c, name: name} }

// Next returns the number for a document.
func (f Formatted) Next(ctx context.Context, doc counter.Document) (string, error) {
	var numbers [1]string
	err := f.Fill(ctx, doc, numbers[:])
	return numbers[0], err
}

// Fill is [Formatted.Next] for up to 1,000 documents with one scope and date.
// After an error, numbers is zeroed.
func (f Formatted) Fill(ctx context.Context, doc counter.Document, numbers []string) error {
	clear(numbers)
	c := f.client
	if err := c.usable(ctx); err != nil {
		return err
	}
	name, err := counterName(f.name)
	if err != nil || len(numbers) == 0 {
		return err
	}
	if len(numbers) > maxFormattedBatch {
		return fmt.Errorf("%w: asked for %d formatted numbers; the limit is %d",
			counter.ErrInvalid, len(numbers), maxFormattedBatch)
	}

	request := &firnv1.IssueNumbersRequest{
		Namespace: c.cfg.Namespace,
		Counter:   name,
		Scope:     doc.Scope,
		Date:      doc.Date,
		Count:     int32(len(numbers)),
	}
	send := func(ctx context.Context, server firnv1.IDServiceClient, _ int) ([]string, error) {
		reply, err := server.IssueNumbers(ctx, request)
		if err != nil {
			return nil, err
		}
		if len(reply.Numbers) != int(request.Count) {
			return nil, fmt.Errorf("a server sent %d numbers when asked for %d", len(reply.Numbers), request.Count)
		}
		return reply.Numbers, c.checkServerIdentity(reply.NamespaceIdentity, true)
	}
	// Each scope is a series of its own, so different scopes need not meet at one server.
	got, err := call(ctx, c, c.newCallOptions(newHedgeDelay(), name+doc.Scope), send)
	copy(numbers, got)
	return err
}
