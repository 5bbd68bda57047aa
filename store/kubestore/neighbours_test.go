package kubestore

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/firnid/firn/store"
)

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for ", what)
		}
	}
}

func awaitRole(t *testing.T, st store.Store) {
	eventually(t, "the role", func() bool {
		_, err := st.Get(t.Context(), store.GetRequest{Key: "k"})
		return err == nil
	})
}

func testOthersMetadataStays(t *testing.T, c cluster) {
	const key = "protected/namespace"
	st := c.open(t, c.Addr())
	must(st.Swap(t.Context(), store.SwapRequest{Key: key, Value: []byte("v")}))(t)
	must(c.Do(t.Context(), http.MethodPatch, c.leasePath(key)+"?fieldManager=other", []byte(`{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
		"metadata": {"labels": {"team": "a-label"}, "annotations": {"prune": "an-annotation"}, "finalizers": ["example.com/a-finalizer"]}}`)))(t)
	check(t, c.remove(key))
	version := must(st.Get(t.Context(), store.GetRequest{Key: key}))(t).Entry.Version
	must(st.Swap(t.Context(), store.SwapRequest{Key: key, Version: version, Value: []byte("a-value")}))(t)
	lease := must(c.Do(t.Context(), http.MethodGet, c.leasePath(key), nil))(t)
	for _, want := range []string{`"a-label"`, `"an-annotation"`, `"example.com/a-finalizer"`, `"a-value"`} {
		if !bytes.Contains(lease, []byte(want)) {
			t.Errorf("the Lease lacks %s: %s", want, lease)
		}
	}
}

func testFlowSchema(t *testing.T, c cluster) {
	reply := must(c.Do(t.Context(), http.MethodPatch, "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas/firn?fieldManager=test&fieldValidation=Strict",
		must(os.ReadFile("../../deploy/flowschema.yaml"))(t)))(t)
	var schema struct{ Metadata struct{ UID string } }
	check(t, json.Unmarshal(reply, &schema))
	client := must(rest.HTTPClientFor(&rest.Config{BearerToken: c.token, TLSClientConfig: rest.TLSClientConfig{CAFile: c.CAFile()}}))(t)
	eventually(t, "a request to match the schema", func() bool {
		resp, err := client.Get("https://" + c.Addr() + c.leasePath("k"))
		check(t, err)
		defer resp.Body.Close()
		return resp.Header.Get("X-Kubernetes-Pf-Flowschema-Uid") == schema.Metadata.UID
	})
}

func testInspect(t *testing.T, c cluster) {
	if found := must(c.open(t, c.Addr()).(*Store).Examine(t.Context()))(t); len(found) != 0 {
		t.Errorf("the documented role has %q", found)
	}
	c.namespace = "default"
	if found := must(c.open(t, c.Addr()).(*Store).Examine(t.Context()))(t); len(found) != 4 {
		t.Errorf("no role has %q", found)
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "1")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	}))
	defer busy.Close()
	st := must(New(&rest.Config{Host: busy.URL}, "ids", Options{}))(t)
	defer st.Close()
	began := time.Now()
	if _, err := st.Get(t.Context(), store.GetRequest{Key: "k"}); err == nil || errors.Is(err, store.ErrUnusable) || requests.Load() != throttledAttempts {
		t.Errorf("after %d requests: %v", requests.Load(), err)
	}
	explained := false
	for range 10 {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err := st.Get(ctx, store.GetRequest{Key: "k"})
		cancel()
		explained = explained || errors.Is(err, context.DeadlineExceeded) && strings.Contains(err.Error(), "flowschema")
	}
	if took := time.Since(began); !explained || time.Duration(requests.Load()-1)*time.Second > took {
		t.Errorf("%d requests in %v; an error names the remedy: %t", requests.Load(), took, explained)
	}
}
