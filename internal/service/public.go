package service

import (
	"cmp"
	"context"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/publicid"
)

var errNoKeys = errcode.New(errcode.NotFound, "this server has no keys for public IDs; give it --public-id-keys")

// EncodePublic returns the public form of an ID.
func (s *Service) EncodePublic(ctx context.Context, call Call, prefix string, id firn.ID) (string, *errcode.Error) {
	defer s.metrics.observe(call.Protocol, callPublic, time.Now())
	keys, refusal := s.publicKeys(ctx, call)
	if refusal != nil {
		return "", refusal
	}
	codec, err := publicid.New(prefix, keys)
	if err != nil {
		return "", errcode.New(errcode.BadRequest, "%v", err)
	}
	text, err := codec.Encode(id)
	if err != nil {
		return "", errcode.New(errcode.BadID, "%v", err)
	}
	return text, nil
}

// DecodePublic returns the ID behind a public ID. An empty prefix allows any.
func (s *Service) DecodePublic(ctx context.Context, call Call, prefix, text string) (firn.ID, *errcode.Error) {
	defer s.metrics.observe(call.Protocol, callPublic, time.Now())
	keys, refusal := s.publicKeys(ctx, call)
	if refusal != nil {
		return 0, refusal
	}
	text = human.Trim(text)
	found, err := publicid.Prefix(text)
	if err != nil {
		return 0, errcode.New(errcode.BadID, "%v", err)
	}
	codec, err := publicid.New(cmp.Or(prefix, found), keys)
	if err != nil {
		return 0, errcode.New(errcode.BadRequest, "%v", err)
	}
	id, err := codec.Decode(text)
	if err != nil {
		return 0, errcode.New(errcode.BadID, "%v", err)
	}
	return id, nil
}

func (s *Service) publicKeys(ctx context.Context, call Call) (publicid.Keys, *errcode.Error) {
	if _, refusal := s.enter(ctx, call, callers.Public, ""); refusal != nil {
		return publicid.Keys{}, refusal
	}
	if s.access.keys == nil {
		return publicid.Keys{}, errNoKeys
	}
	return *s.access.keys.value.Load(), nil
}
