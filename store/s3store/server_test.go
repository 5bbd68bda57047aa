package s3store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/firnid/firn/internal/testkit/bucket"
	"github.com/firnid/firn/internal/testkit/storefault"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storetest"
)

// TestMain hides the machine's own AWS settings, and turns off the look-up of instance metadata.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	m.Run()
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func open(tb testing.TB, url string) *Store {
	tb.Helper()
	st, err := Open(tb.Context(), url)
	check(tb, err)
	tb.Cleanup(func() { check(tb, st.Close()) })
	return st
}

func get(t *testing.T, st *Store) error {
	_, err := st.Get(t.Context(), store.GetRequest{Key: "k"})
	return err
}

func create(t *testing.T, st *Store, key string) error {
	_, err := st.Swap(t.Context(), store.SwapRequest{Key: key, Value: []byte("v")})
	return err
}

func wantUnusable(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "-password") {
		t.Errorf("got %v, want ErrUnusable that mentions %q and no secret", err, cause)
	}
}

func put(t *testing.T, server *bucket.Server, name, body string) {
	t.Helper()
	_, err := server.Admin.PutObject(t.Context(), bucket.Name, name, strings.NewReader(body), int64(len(body)), minio.PutObjectOptions{})
	check(t, err)
}

// keyLocks keeps a test's deletion from falling between a swap's look and its write. MinIO would
// let that write through. It only puts the holder's own record back, but the holder would not notice.
type keyLocks struct{ byKey sync.Map }

func (k *keyLocks) of(key string) *sync.RWMutex {
	lock, _ := k.byKey.LoadOrStore(key, new(sync.RWMutex))
	return lock.(*sync.RWMutex)
}

type lockingStore struct {
	*Store
	locks *keyLocks
}

func (s lockingStore) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	s.locks.of(req.Key).RLock()
	defer s.locks.of(req.Key).RUnlock()
	return s.Store.Swap(ctx, req)
}

func backend(server *bucket.Server) storefault.Backend {
	locks := new(keyLocks)
	return storefault.Backend{
		Addr: server.Addr(),
		Open: func(addr string) (store.Store, error) {
			st, err := Open(context.Background(), bucket.URL(addr, "firn"))
			return lockingStore{st, locks}, err
		},
		Delete: func(key string) error {
			locks.of(key).Lock()
			defer locks.of(key).Unlock()
			return server.Admin.RemoveObject(context.Background(), bucket.Name, "firn/records/"+key+".json", minio.RemoveObjectOptions{})
		},
		Restart: server.Restart,
		Stop:    server.Kill,
		TTL:     2 * time.Second,

		NamedByAddress: true,
	}
}

// together runs subtests at once. They mostly wait, so they do not queue for t.Parallel's few slots.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var all sync.WaitGroup
	for name, test := range tests {
		all.Go(func() { t.Run(name, test) })
	}
	all.Wait()
}

func TestServers(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for _, kind := range []bucket.Kind{bucket.MinIO, bucket.SeaweedFS} {
		tests[kind.Name+"Faults"] = func(t *testing.T) { storefault.Run(t, backend(kind.New(t))) }
		tests[kind.Name] = func(t *testing.T) {
			server := kind.New(t)
			together(t, map[string]func(*testing.T){
				"Conformance":   func(t *testing.T) { testConformance(t, server) },
				"Probe":         func(t *testing.T) { testProbe(t, server) },
				"StoredFormat":  func(t *testing.T) { testStoredFormat(t, server) },
				"Pages":         func(t *testing.T) { testPages(t, server) },
				"WrongSettings": func(t *testing.T) { testWrongSettings(t, server) },
				"Examine":       func(t *testing.T) { testExamine(t, server) },
			})
		}
	}
	together(t, tests)
}

func testConformance(t *testing.T, server *bucket.Server) {
	storetest.Run(t, storetest.Harness{
		Open:   func(t *testing.T) store.Store { return open(t, server.URL()) },
		Delete: func(t *testing.T, key string) { check(t, backend(server).Delete(key)) },
	})
}

func testProbe(t *testing.T, server *bucket.Server) {
	check(t, open(t, bucket.URL(server.Addr(), "probed")).Probe(t.Context()))
	for left := range server.Admin.ListObjectsIter(t.Context(), bucket.Name, minio.ListObjectsOptions{Prefix: "probed/", Recursive: true}) {
		t.Errorf("the probe left %q behind (%v)", left.Key, left.Err)
	}
}

func testStoredFormat(t *testing.T, server *bucket.Server) {
	fixture, err := os.ReadFile(filepath.Join("testdata", "object-v1.json"))
	check(t, err)
	put(t, server, "apps/old/records/default/workers/17.json", string(fixture))
	st := open(t, bucket.URL(server.Addr(), "apps/old"))
	got, err := st.Get(t.Context(), store.GetRequest{Key: "default/workers/17"})
	if err != nil || string(got.Entry.Value) != `{"node":"pod-a"}` || !got.Entry.Held {
		t.Errorf("the fixture reads as %+v, %v", got.Entry, err)
	}

	check(t, create(t, st, "new"))
	reply, err := server.Admin.GetObject(t.Context(), bucket.Name, "apps/old/records/new.json", minio.GetObjectOptions{})
	check(t, err)
	body, err := io.ReadAll(reply)
	if err != nil || !strings.HasPrefix(string(body), `{"write":"`) || !strings.HasSuffix(string(body), `","value":"v"}`) {
		t.Errorf("a write stored %s, %v", body, err)
	}

	put(t, server, "apps/old/records/k.json", `{"owner": "somebody else"}`)
	wantUnusable(t, get(t, st), "not one that Firn wrote")
}

func testPages(t *testing.T, server *bucket.Server) {
	st := open(t, bucket.URL(server.Addr(), "paged"))
	for i := range 20 {
		check(t, create(t, st, fmt.Sprint("a/", i)))
		put(t, server, fmt.Sprint("paged/records/a/", i, ".txt"), "not a record")
	}
	// Each of these pages has room for half of the objects.
	for limit, want := range map[int]int{0: 20, 20: 20, 19: partialKeys, 3: 3} {
		got, err := st.List(t.Context(), store.ListRequest{Prefix: "a/", Limit: limit})
		if err != nil || len(got.Entries) != want || got.Partial != (want < 20) {
			t.Errorf("limit %d: got %d entries, partial %t, %v; want %d", limit, len(got.Entries), got.Partial, err, want)
		}
	}
}

func testWrongSettings(t *testing.T, server *bucket.Server) {
	for cause, change := range map[string][2]string{
		"check the access key and its secret": {bucket.Secret, "wrong-password"},
		"check the access key":                {bucket.AccessKey, "stranger"},
		"check its name":                      {"@" + bucket.Name, "@absent"},
		"write endpoint=http://":              {"http://", ""},
	} {
		wantUnusable(t, get(t, open(t, strings.Replace(server.URL(), change[0], change[1], 1))), cause)
	}
}

func BenchmarkScale(b *testing.B) {
	storefault.Scale(b, backend(bucket.MinIO.New(b)), storefault.Fleet{Size: 1024, Connections: 64})
}
