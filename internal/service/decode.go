package service

import (
	"context"
	"errors"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/decode"
)

// Decode reads an ID of any kind, or a public ID if the caller may.
func (s *Service) Decode(ctx context.Context, call Call, text string) (decode.Result, *errcode.Error) {
	defer s.metrics.observe(call.Protocol, callDecode, time.Now())
	ns, refusal := s.enter(ctx, call, callers.Read, "")
	if refusal != nil {
		return decode.Result{}, refusal
	}
	var decoder decode.Decoder
	if _, err := decode.Parse([]byte(text)); errors.Is(err, decode.ErrNeedsKeys) {
		if s.access.keys == nil {
			return decode.Result{}, errcode.New(errcode.BadID, "that looks like a public ID, but %s", errNoKeys.Message)
		}
		keys, refusal := s.publicKeys(ctx, call)
		if refusal != nil {
			return decode.Result{}, refusal
		}
		decoder.Keys = decode.NewKeyring(keys)
	}
	id, err := decoder.Parse([]byte(text))
	if err != nil {
		return decode.Result{}, errcode.New(errcode.BadID, "%v", err)
	}
	if id.Form == decode.Int64 { // a guessed layout would give wrong fields
		gen, refusal := ns.generator(ctx)
		if refusal != nil {
			return decode.Result{}, refusal
		}
		decoder.Eras = gen.Status().Eras
		if fields, err := decoder.Eras.Decode(id.Int64()); err == nil {
			if listed := ns.claimsAt(ctx, fields.Time); listed != nil && listed.Identity == gen.identity {
				decoder.Namespace = listed
			}
		}
	}
	result, err := decoder.Decode(id)
	if err != nil {
		return decode.Result{}, errcode.New(errcode.BadID, "%v", err)
	}
	return result, nil
}

// claimsAt returns a listing that tells who held which worker at a time, or
// else the last one. It lists at most once a second, and does not wait for a
// store that is known to be down.
func (ns *namespace) claimsAt(ctx context.Context, t time.Time) *firn.Namespace {
	listing := ns.census.latest()
	if listing.At.After(t.Add(time.Second)) {
		return listing.Found
	}
	patience := time.Second
	if listing.Err != nil || ns.coasting.Load() {
		patience = 0
	}
	return ns.census.get(ctx, time.Second, patience).Found
}
