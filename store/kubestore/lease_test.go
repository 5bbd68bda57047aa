package kubestore

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/firnid/firn/store"
)

func TestLeaseNames(t *testing.T) {
	for key, want := range map[string]string{
		"default/workers/17": "firn.default.workers.17",
		"my_app/workers/17":  "firn-my-app-workers-17-0fb89d4d0bb5f10ea5245ca5ee339f89",
	} {
		if got := leaseName(key); got != want {
			t.Errorf("leaseName(%q) = %q, want %q", key, got, want)
		}
	}

	keys := []string{strings.Repeat("_", store.MaxKeyLen), strings.Repeat("k", store.MaxKeyLen)}
	for short := []string{""}; len(short[0]) < 6; short = short[1:] {
		for _, c := range "a_-/" {
			short = append(short, short[0]+string(c))
		}
		if (store.GetRequest{Key: short[0]}).Validate() == nil {
			keys = append(keys, short[0])
		}
	}
	owners := map[string]string{}
	for _, key := range keys {
		name := leaseName(key)
		if faults := validation.IsDNS1123Subdomain(name); len(faults) > 0 || owners[name] != "" {
			t.Errorf("%q has the name %q: faults %q, shared with %q", key, name, faults, owners[name])
		}
		owners[name] = key
	}
}

func TestTTLRoundsUp(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{
		0: 0, 1: time.Second, time.Second: time.Second, time.Second + 1: 2 * time.Second,
		math.MaxInt64: math.MaxInt32 * time.Second,
	} {
		if got := ttlOf(newLease(store.SwapRequest{Key: "k", TTL: asked})); got != want {
			t.Errorf("asked for %v, got %v, want %v", asked, got, want)
		}
	}
}

// A write stamped 0 s may have come at 0.999 s, and the date 30 s may be 30.000 s.
func TestLeaseOutlastsRounding(t *testing.T) {
	written := time.Unix(1_800_000_000, 0)
	l := newLease(store.SwapRequest{Key: "k", Value: []byte("v"), TTL: 30 * time.Second})
	l.Spec.RenewTime = new(metav1.NewMicroTime(written.Add(999 * time.Millisecond)))
	for age, want := range map[time.Duration]bool{30 * time.Second: true, 31 * time.Second: false} {
		if got := must(entryOf(l, written.Add(age)))(t).Held; got != want {
			t.Errorf("held after %v: got %v, want %v", age, got, want)
		}
	}
}

func testStoredFormat(t *testing.T, c cluster) {
	const key = "fixture/workers/17"
	fixture := must(os.ReadFile("testdata/lease-v1.json"))(t)
	must(c.Do(t.Context(), http.MethodPost, path.Dir(c.leasePath(key))+"?fieldManager=firn", fixture))(t)

	st := c.open(t, c.Addr())
	entries := must(st.List(t.Context(), store.ListRequest{Prefix: "fixture/workers/"}))(t).Entries
	if len(entries) != 1 || entries[0].Key != key || string(entries[0].Value) != `{"format":1}` || !entries[0].Held {
		t.Fatalf("the fixture reads as %+v", entries)
	}
	must(st.Swap(t.Context(), store.SwapRequest{Key: key, Version: entries[0].Version, Value: []byte("next")}))(t)
}

func testServerClockDecides(t *testing.T, c cluster) {
	st := c.open(t, c.Addr())
	write := func(key string, skew, ttl time.Duration) {
		l := newLease(store.SwapRequest{Key: key, Value: []byte("v"), TTL: ttl})
		l.Spec.RenewTime = new(metav1.NewMicroTime(time.Now().Add(skew)))
		must(c.Do(t.Context(), http.MethodPost, path.Dir(c.leasePath(key))+"?fieldManager=firn", must(json.Marshal(l))(t)))(t)
	}
	held := func(key string) bool { return must(st.Get(t.Context(), store.GetRequest{Key: key}))(t).Entry.Held }

	write("clock/behind", -8*time.Hour, time.Hour)
	if !held("clock/behind") {
		t.Error("the lease of a writer whose clock is behind ended early")
	}
	write("clock/ahead", 8*time.Hour, time.Second)
	for deadline := time.Now().Add(time.Minute); held("clock/ahead"); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the lease of a writer whose clock is ahead does not end")
		}
	}
}

// The API server takes an empty or zero resource version as "whatever is there".
func testVersionOfAnyVersion(t *testing.T, c cluster) {
	st := c.open(t, c.Addr())
	req := store.SwapRequest{Key: "any/version", Value: []byte("v")}
	uid, resourceVersion, _ := strings.Cut(string(must(st.Swap(t.Context(), req))(t).Version), "/")
	for _, version := range []string{uid, uid + "/", uid + "/0", uid + "/00", "/" + resourceVersion} {
		req.Version = store.Version(version)
		if _, err := st.Swap(t.Context(), req); !errors.Is(err, store.ErrConflict) {
			t.Errorf("swap at version %q: got %v, want ErrConflict", version, err)
		}
	}
}

func testForeignLease(t *testing.T, c cluster) {
	const key = "foreign/namespace"
	l := coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName(key)}}
	must(c.Do(t.Context(), http.MethodPost, path.Dir(c.leasePath(key)), must(json.Marshal(l))(t)))(t)
	_, err := c.open(t, c.Addr()).Get(t.Context(), store.GetRequest{Key: key})
	wantUnusable(t, err, "firn.foreign.namespace")
}
