package backfill

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/firnid/firn/backfill"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// maxRandomRows keeps a counter that starts below 1<<31 within 32 bits.
const maxRandomRows = 2_000_000_000

// randomIDs makes UUIDs or ULIDs as the rows are read, and holds them back until all are good.
//
// After its millisecond, each ID has a counter of the rows. So the IDs of one instant rise in row order, however far
// apart their rows stand, and no memory is needed for that. The counter starts at random, so that two runs are as
// unlikely to collide as with random bits in its place.
func (o *options) randomIDs(in *input, w *bufio.Writer) error {
	var start [4]byte
	rand.Read(start[:])
	counter := binary.BigEndian.Uint32(start[:]) >> 1

	appendID := appendUUID7
	if o.kind == kindULID {
		appendID = appendULID
	}
	err := in.read(func(t time.Time, cells []byte) ([]byte, error) {
		if in.rows > maxRandomRows {
			return nil, fmt.Errorf("a backfill has at most %s rows; split it", human.Grouped(maxRandomRows))
		}
		if t.After(time.Now()) {
			return nil, fmt.Errorf("%s is %w; check its zone, and this machine's clock",
				t.UTC().Format(time.RFC3339), backfill.ErrFuture)
		}
		counter++
		return appendID(cells, t, counter)
	})
	if err != nil {
		return err
	}
	out, err := in.held.replay(w, in.header)
	for left := in.rows; left > 0 && err == nil; left-- {
		err = out.row(nil)
	}
	if err != nil {
		return err
	}
	return out.flush()
}

// appendULID leaves 48 random bits.
func appendULID(b []byte, t time.Time, counter uint32) ([]byte, error) {
	id, err := ulid.NewAt(t)
	if err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint32(id[6:], counter)
	return id.AppendText(b)
}

// appendUUID7 leaves 42 random bits. It is the "fixed bit-length dedicated counter" of RFC 9562.
func appendUUID7(b []byte, t time.Time, counter uint32) ([]byte, error) {
	id, err := uuid.NewV7At(t)
	if err != nil {
		return nil, err
	}
	// The counter's top 12 bits follow the version, and its other 20 follow the variant.
	const version, variant = 7 << 12, 0b10 << 30
	high, low := counter>>20, counter&(1<<20-1)
	random := binary.BigEndian.Uint32(id[8:]) & (1<<10 - 1)
	binary.BigEndian.PutUint16(id[6:], version|uint16(high))
	binary.BigEndian.PutUint32(id[8:], variant|low<<10|random)
	return id.AppendText(b)
}
