package server_test

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/publicid"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

func TestAPublishedKeyIsRefused(t *testing.T) {
	keyFile := newFile(t, "1:7a0ce946db5bb41303922c8379944ef3321f310cd00a499a9caed101f467c8f2")
	if _, err := server.New(memstore.New(), server.Config{PublicIDKeyFile: keyFile}); !errors.Is(err, publicid.ErrBadKey) {
		t.Errorf("got %v", err)
	}
}

func TestThePageReadsAPublicIDInCapitals(t *testing.T) {
	t.Parallel()
	key, _ := publicid.GenerateKey(1)
	keys, _ := publicid.ParseKeys(key)
	codec, _ := publicid.New("ord", keys)
	public, _ := codec.Encode(129791953081090705)
	s := idserver.StartReady(t, memstore.New(), server.Config{PublicIDKeyFile: newFile(t, key), TokenFile: newFile(t, idserver.Token)})
	wantText(t, s.Get(t, "/?id="+url.QueryEscape(strings.ToUpper(public))).Body, "129791953081090705")
}
