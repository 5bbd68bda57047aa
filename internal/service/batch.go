package service

import (
	"math/bits"
	"slices"
	"strings"
	"sync"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// Kind is a kind of ID.
type Kind uint8

// The kinds.
const (
	Snowflake Kind = iota
	UUID7
	UUID4
	ULID
	Counter
	kindCount
)

var kindNames = [kindCount]string{"snowflake", "uuid7", "uuid4", "ulid", "counter"}

// ParseKind reads any kind but Counter, which a caller asks for by its name.
func ParseKind(text string) (Kind, *errcode.Error) {
	for k := range Counter {
		if strings.EqualFold(text, kindNames[k]) {
			return k, nil
		}
	}
	return 0, errcode.New(errcode.BadRequest, "kind must be snowflake, uuid7, uuid4 or ulid, not %.40q", text)
}

// Numeric reports whether IDs of kind k are 64-bit numbers.
func (k Kind) Numeric() bool { return k == Snowflake || k == Counter }

// Order is a request for IDs.
type Order struct {
	Kind    Kind
	Counter string
	// Count is from 1 to [Service.MaxCount].
	Count int
	// Bulk marks a batch of a stream. It gives way to other calls, and waits
	// out the caller's rate where they would be refused.
	Bulk bool
	// Buffered says that the caller will keep the IDs for later, which a strict counter refuses.
	Buffered bool
}

// TextBytes is about how much memory the order takes as a Batch and as text.
func (o Order) TextBytes() int {
	if o.Kind.Numeric() {
		return 32 * o.Count
	}
	return 60 * o.Count
}

// Origin is where 64-bit IDs came from. It is zero for other kinds.
type Origin struct {
	// Identity is the namespace's.
	Identity string
	Coasting bool
	// Strict says that they are a strict counter's.
	Strict bool
}

// Batch holds the IDs of one reply, in the slice that suits their kind.
// Batches are pooled, so a steady stream of calls allocates little.
type Batch struct {
	Order
	Origin
	// Text is room for the protocol to write the reply in.
	Text []byte

	snowflakes []firn.ID
	numbers    []int64
	uuids      []uuid.UUID
	ulids      []ulid.ULID
}

// batches are pooled by size, so that a small reply that is left unread does
// not pin a large one's memory.
var batches [bits.UintSize]sync.Pool

func newBatch(o Order) *Batch {
	b, _ := batches[bits.Len(uint(o.Count))].Get().(*Batch)
	if b == nil {
		b = new(Batch)
	}
	b.Order = o
	b.Origin = Origin{}
	b.Text = b.Text[:0]
	return b
}

// Release ends the use of b.
func (b *Batch) Release() { batches[bits.Len(uint(b.Count))].Put(b) }

// Numbers returns a copy of the IDs of a numeric kind.
func (b *Batch) Numbers() []int64 {
	if b.Kind == Counter {
		return slices.Clone(b.numbers)
	}
	numbers := make([]int64, b.Count)
	for i, id := range b.snowflakes {
		numbers[i] = int64(id)
	}
	return numbers
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
