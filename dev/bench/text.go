package main

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/bwmarrin/snowflake"
	gofrs "github.com/gofrs/uuid/v5"
	google "github.com/google/uuid"
	oklog "github.com/oklog/ulid/v2"

	"github.com/firnid/firn"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// samples is how many inputs a loop goes through, so that none is timed on one
// lucky value.
const samples = 1024

// Results go to these, so that the compiler cannot drop the work.
//
//nolint:unused // Some are only ever written.
var (
	textSink  string
	bytesSink = make([]byte, 0, 64)
	idSink    firn.ID
	peerSink  snowflake.ID
	wideSink  [16]byte
)

// textJob has Firn as its first contender.
type textJob struct {
	work       string
	appends    bool
	contenders []contender
}

func (b *bench) text(ctx context.Context) (string, error) {
	var (
		targets   []target
		appending []contender
	)
	for _, job := range slices.Concat(narrowJobs(), wideJobs()) {
		s, err := b.race(ctx, b.round/2, job.contenders...)
		if err != nil {
			return "", err
		}
		best := slices.MaxFunc(s[1:], func(x, y speed) int { return cmp.Compare(x.perSecond, y.perSecond) })
		targets = append(targets, within(job.work, s[0], best, 1))
		if job.appends {
			appending = append(appending, job.contenders[0])
		}
	}
	return b.judge(append(targets, allocatesNothing("Appending any of them", appending...))), nil
}

// narrowJobs are those on 64-bit IDs, of 18 digits.
func narrowJobs() []textJob {
	var (
		ids                [samples]firn.ID
		decimal, base32    [samples]string
		quoted, peerBase32 [samples][]byte
	)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range ids {
		id := firn.ID(1e17 + random.Int64N(9e17))
		ids[i], decimal[i], base32[i] = id, id.String(), id.Base32()
		quoted[i], peerBase32[i] = strconv.AppendQuote(nil, id.String()), []byte(snowflake.ID(id).Base32())
	}
	return []textJob{
		{work: "ID from decimal", contenders: []contender{
			{name: "Firn", loop: func(n int) (err error) {
				for i := range n {
					idSink, err = firn.ParseID(decimal[i%samples])
				}
				return err
			}},
			{name: "bwmarrin", loop: func(n int) (err error) {
				for i := range n {
					peerSink, err = snowflake.ParseString(decimal[i%samples])
				}
				return err
			}},
		}},
		{work: "ID to JSON", contenders: []contender{
			{name: "Firn", loop: func(n int) (err error) {
				for i := range n {
					bytesSink, err = ids[i%samples].MarshalJSON()
				}
				return err
			}},
			{name: "bwmarrin", loop: func(n int) (err error) {
				for i := range n {
					bytesSink, err = snowflake.ID(ids[i%samples]).MarshalJSON()
				}
				return err
			}},
		}},
		{work: "ID from JSON", contenders: []contender{
			{name: "Firn", loop: func(n int) (err error) {
				for i := range n {
					err = idSink.UnmarshalJSON(quoted[i%samples])
				}
				return err
			}},
			{name: "bwmarrin", loop: func(n int) (err error) {
				for i := range n {
					err = peerSink.UnmarshalJSON(quoted[i%samples])
				}
				return err
			}},
		}},
		{work: "ID to base32", contenders: []contender{
			{name: "Firn", loop: func(n int) (err error) {
				for i := range n {
					textSink = ids[i%samples].Base32()
				}
				return err
			}},
			{name: "bwmarrin", loop: func(n int) (err error) {
				for i := range n {
					textSink = snowflake.ID(ids[i%samples]).Base32()
				}
				return err
			}},
		}},
		{work: "ID to base32, appended", appends: true, contenders: []contender{
			{name: "Firn", loop: func(n int) (err error) {
				for i := range n {
					bytesSink = ids[i%samples].AppendBase32(bytesSink[:0])
				}
				return err
			}},
			{name: "strconv", loop: func(n int) (err error) {
				for i := range n {
					bytesSink = strconv.AppendInt(bytesSink[:0], int64(ids[i%samples]), 32)
				}
				return err
			}},
		}},
		{work: "ID from base32", contenders: []contender{
			{name: "Firn", loop: func(n int) (err error) {
				for i := range n {
					idSink, err = firn.ParseBase32(base32[i%samples])
				}
				return err
			}},
			{name: "bwmarrin", loop: func(n int) (err error) {
				for i := range n {
					peerSink, err = snowflake.ParseBase32(peerBase32[i%samples])
				}
				return err
			}},
		}},
	}
}

// wideJobs are those on 128-bit IDs.
func wideJobs() []textJob {
	var (
		ids                [samples]uuid.UUID
		uuidText, ulidText [samples]string
	)
	uuid.FillV7Unordered(ids[:])
	for i, id := range ids {
		uuidText[i], ulidText[i] = id.String(), ulid.ULID(id).String()
	}
	room := make([]byte, oklog.EncodedSize)
	return []textJob{
		{work: "UUID to text", contenders: []contender{
			{name: "Firn", loop: func(n int) (err error) {
				for i := range n {
					textSink = ids[i%samples].String()
				}
				return err
			}},
			{name: "google/uuid", loop: func(n int) (err error) {
				for i := range n {
					textSink = google.UUID(ids[i%samples]).String()
				}
				return err
			}},
			{name: "gofrs/uuid", loop: func(n int) (err error) {
				for i := range n {
					textSink = gofrs.UUID(ids[i%samples]).String()
				}
				return err
			}},
		}},
		{work: "UUID to text, appended", appends: true, contenders: []contender{
			{name: "Firn", loop: func(n int) (err error) {
				for i := range n {
					bytesSink, err = ids[i%samples].AppendText(bytesSink[:0])
				}
				return err
			}},
			{name: "gofrs/uuid `MarshalText`", loop: func(n int) (err error) {
				for i := range n {
					bytesSink, err = gofrs.UUID(ids[i%samples]).MarshalText()
				}
				return err
			}},
		}},
		{work: "UUID from text", contenders: []contender{
			{name: "Firn", loop: func(n int) (err error) {
				for i := range n {
					wideSink, err = uuid.Parse(uuidText[i%samples])
				}
				return err
			}},
			{name: "google/uuid", loop: func(n int) (err error) {
				for i := range n {
					wideSink, err = google.Parse(uuidText[i%samples])
				}
				return err
			}},
			{name: "gofrs/uuid", loop: func(n int) (err error) {
				for i := range n {
					wideSink, err = gofrs.FromString(uuidText[i%samples])
				}
				return err
			}},
		}},
		{work: "ULID to text", contenders: []contender{
			{name: "Firn", loop: func(n int) (err error) {
				for i := range n {
					textSink = ulid.ULID(ids[i%samples]).String()
				}
				return err
			}},
			{name: "oklog/ulid", loop: func(n int) (err error) {
				for i := range n {
					textSink = oklog.ULID(ids[i%samples]).String()
				}
				return err
			}},
		}},
		{work: "ULID to text, appended", appends: true, contenders: []contender{
			{name: "Firn", loop: func(n int) (err error) {
				for i := range n {
					bytesSink, err = ulid.ULID(ids[i%samples]).AppendText(bytesSink[:0])
				}
				return err
			}},
			{name: "oklog/ulid", loop: func(n int) (err error) {
				for i := range n {
					err = oklog.ULID(ids[i%samples]).MarshalTextTo(room)
				}
				return err
			}},
		}},
		{work: "ULID from text", contenders: []contender{
			{name: "Firn", loop: func(n int) (err error) {
				for i := range n {
					wideSink, err = ulid.Parse(ulidText[i%samples])
				}
				return err
			}},
			{name: "oklog/ulid `Parse`", loop: func(n int) (err error) {
				for i := range n {
					wideSink, err = oklog.Parse(ulidText[i%samples])
				}
				return err
			}},
			{name: "oklog/ulid `ParseStrict`", loop: func(n int) (err error) {
				for i := range n {
					wideSink, err = oklog.ParseStrict(ulidText[i%samples])
				}
				return err
			}},
		}},
	}
}
