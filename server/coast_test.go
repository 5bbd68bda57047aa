package server_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

// failingStore acknowledges no write while down is set.
type failingStore struct {
	store.Store
	down atomic.Bool
}

func (f *failingStore) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	if f.down.Load() {
		return store.SwapResult{}, errors.New("the store is down")
	}
	return f.Store.Swap(ctx, req)
}

func TestRepliesSayWhenTheServerCoasts(t *testing.T) {
	t.Parallel()
	st := &failingStore{Store: memstore.New()}
	s := idserver.StartReady(t, st, server.Config{Generator: firn.Config{TTL: 2 * time.Second, OnOutage: firn.Coast}})
	coasts := func(want bool) func() bool {
		return func() bool {
			r := s.Get(t, "/v1/ids")
			return r.Status == 200 && (r.Header.Get("Firn-Coasting") == "true") == want && strings.HasSuffix(r.Body, `"],"coasting":true}`+"\n") == want
		}
	}
	st.down.Store(true)
	idserver.Eventually(t, "replies say coasting", coasts(true))
	ids := stub(t, s)
	reply, err := ids.Issue(t.Context(), &firnv1.IssueRequest{})
	batch, streamErr := openStream(t, ids, &firnv1.IssueStreamRequest{Count: 1}).Recv()
	if !reply.GetCoasting() || !batch.GetCoasting() || s.Get(t, "/readyz").Status != 200 {
		t.Errorf("got %v, %v and %v, %v", reply, err, batch, streamErr)
	}
	wantText(t, s.Get(t, "/").Body, "Coasting", "IDs are left")
	if s.Metric(t, `firn_server_namespace_coasting{firn_namespace="default"}`) != 1 || s.Get(t, "/healthz").Status != 200 {
		t.Error("a coasting server is live, and its metrics say that it coasts")
	}
	st.down.Store(false)
	idserver.Eventually(t, "replies stop saying so", coasts(false))
}
