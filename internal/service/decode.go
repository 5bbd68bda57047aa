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
			return decode.Result{}, errcode.New(errcode.BadID, "that looks like a public ID, but %v", errNoKeys)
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
		layouts, refusal := ns.layouts(ctx)
		if refusal != nil {
			return decode.Result{}, refusal
		}
		decoder.Eras = layouts.Eras
		decoder.Namespace = ns.claimsFor(ctx, layouts, id.Int64())
	}
	result, err := decoder.Decode(id)
	if err != nil {
		return decode.Result{}, errcode.New(errcode.BadID, "%v", err)
	}
	return result, nil
}

// claimsFor returns a listing that tells who held an ID's worker, or else the
// last one, or nil. It lists at most once a second, and does not wait for a
// store that is known to be down.
func (ns *namespace) claimsFor(ctx context.Context, layouts Layouts, id firn.ID) *firn.Namespace {
	fields, err := layouts.Eras.Decode(id)
	if err != nil {
		return nil
	}
	listing := ns.listing.latest()
	if !listing.At.After(fields.Time.Add(time.Second)) {
		patience := time.Second
		if listing.Err != nil || ns.coasting.Load() {
			patience = 0
		}
		listing = ns.listing.get(ctx, time.Second, patience)
	}
	if listing.Found == nil || listing.Found.Identity != layouts.Identity {
		return nil
	}
	return listing.Found
}
