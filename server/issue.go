package server

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// This file is what the service does, apart from how each protocol words it.

type kind uint8

const (
	kindSnowflake kind = iota
	kindUUID7
	kindUUID4
	kindULID
	kindCounter
	kindCount
)

var kindNames = [kindCount]string{"snowflake", "uuid7", "uuid4", "ulid", "counter"}

func parseKind(text string) (kind, *errcode.Error) {
	for k := range kindCounter {
		if strings.EqualFold(text, kindNames[k]) {
			return k, nil
		}
	}
	return 0, refuse(errcode.BadRequest, "kind must be snowflake, uuid7, uuid4 or ulid, not %.40q", text)
}

// order is a request for IDs whose count has been checked.
type order struct {
	kind    kind
	counter string
	count   int
}

// batch holds the IDs of one reply, in the slice that suits their kind.
// Batches are pooled, so a steady stream of calls allocates little.
type batch struct {
	order
	from *opened // nil for IDs that belong to no namespace

	snowflakes []firn.ID
	numbers    []int64
	uuids      []uuid.UUID
	ulids      []ulid.ULID
	text       []byte // room for the protocol to write the reply in
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func (b *batch) release() { batches.Put(b) }

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// issue fills an order. The caller releases the batch.
func (s *Server) issue(ctx context.Context, o order) (*batch, *errcode.Error) {
	b := batches.Get().(*batch)
	b.order, b.from = o, nil
	if refusal := s.fill(ctx, b); refusal != nil {
		b.release()
		return nil, refusal
	}
	s.metrics.ids[o.kind].Add(float64(o.count))
	return b, nil
}

func (s *Server) fill(ctx context.Context, b *batch) (refusal *errcode.Error) {
	switch b.kind {
	case kindUUID7:
		b.uuids = resize(b.uuids, b.count)
		uuid.FillV7(b.uuids)
		return nil
	case kindUUID4:
		b.uuids = resize(b.uuids, b.count)
		uuid.FillV4(b.uuids)
		return nil
	case kindULID:
		b.ulids = resize(b.ulids, b.count)
		ulid.Fill(b.ulids)
		return nil
	}
	if b.from, refusal = s.issuer.generator(); refusal != nil {
		return refusal
	}
	if b.kind == kindSnowflake {
		b.snowflakes = resize(b.snowflakes, b.count)
		return refusalIn(ctx, b.from.Fill(ctx, b.snowflakes))
	}
	c, refusal := s.counters.get(ctx, b.from, b.counter)
	if refusal != nil {
		return refusal
	}
	b.numbers = resize(b.numbers, b.count)
	return refusalIn(ctx, c.Fill(ctx, b.numbers))
}

func (s *Server) leaseBlock(ctx context.Context, name string, size int) (counter.Block, *opened, *errcode.Error) {
	from, refusal := s.issuer.generator()
	if refusal != nil {
		return counter.Block{}, nil, refusal
	}
	c, refusal := s.counters.get(ctx, from, name)
	if refusal != nil {
		return counter.Block{}, nil, refusal
	}
	block, err := c.Lease(ctx, int64(size))
	if err != nil {
		return counter.Block{}, nil, refusalIn(ctx, err)
	}
	s.metrics.ids[kindCounter].Add(float64(block.Len()))
	return block, from, nil
}

// decode reads an ID of any kind. With ns it also finds the issuing node.
func (s *Server) decode(text string, ns *firn.Namespace) (decode.Result, *errcode.Error) {
	id, err := decode.Parse([]byte(text))
	if err != nil {
		return decode.Result{}, refuse(errcode.BadID, "%v", err)
	}
	decoder := decode.Decoder{Namespace: ns}
	if id.Form == decode.Int64 { // a guessed layout would give wrong fields
		from, refusal := s.issuer.generator()
		if refusal != nil {
			return decode.Result{}, refusal
		}
		decoder.Layout = from.Status().Layout // it can change while the generator is fenced
	}
	result, err := decoder.Decode(id)
	if err != nil {
		return decode.Result{}, refuse(errcode.BadID, "%v", err)
	}
	return result, nil
}
