package localstore

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func create(t *testing.T, s *Store, key string, ttl time.Duration) error {
	_, err := s.Swap(t.Context(), store.SwapRequest{Key: key, Value: []byte("value of " + key), TTL: ttl})
	return err
}

func wantUnusable(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want ErrUnusable with %q", err, text)
	}
}

func edit(t *testing.T, s *Store, change func(*bolt.Tx) error) {
	t.Helper()
	if _, err := s.transact(t.Context(), true, func(tx *bolt.Tx, _ *os.File) error { return change(tx) }); err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "not", "yet")
	storetest.Run(t, storetest.Harness{
		Open: func(*testing.T) store.Store { return must(Open(dir)) },
		Delete: func(t *testing.T, key string) {
			s := must(Open(dir))
			edit(t, s, func(tx *bolt.Tx) error {
				records, total, err := s.contents(tx)
				if err != nil {
					return err
				}
				total -= checksum([]byte(key), records.Get([]byte(key)))
				return errors.Join(records.Delete([]byte(key)), setTotal(tx, total))
			})
		},
	})
}

func TestReadingCreatesNothingAndReportsNoClock(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "absent")
	s := must(Open(dir))
	got := must(s.Get(t.Context(), store.GetRequest{Key: "a/b"}))
	listed := must(s.List(t.Context(), store.ListRequest{Prefix: "a/"}))
	if _, err := os.Stat(dir); err == nil {
		t.Error("a read created the directory")
	}
	swapped := must(s.Swap(t.Context(), store.SwapRequest{Key: "a/b", Value: []byte("v")}))
	if !got.Now.IsZero() || !listed.Now.IsZero() || !swapped.Now.IsZero() {
		t.Error("the store reports a clock")
	}
	if files := must(os.ReadDir(dir)); len(files) != 1 || files[0].Name() != fileName {
		t.Errorf("the directory holds %v", files)
	}
}

func TestLeaseFollowsUptimeAlone(t *testing.T) {
	s, now := must(Open(t.TempDir())), 100*time.Hour
	s.uptime = func() time.Duration { return now }
	if err := create(t, s, "k", 3*time.Second); err != nil {
		t.Fatal(err)
	}
	for uptime, want := range map[time.Duration]bool{
		now:                 true,
		now + 3*time.Second: true,
		now + 4*time.Second: false,
		time.Minute:         false, // after a reboot
	} {
		now = uptime
		if e := must(s.Get(t.Context(), store.GetRequest{Key: "k"})).Entry; e.Held != want || string(e.Value) != "value of k" {
			t.Errorf("at an uptime of %v: %+v, want Held %t", uptime, e, want)
		}
	}
}

func TestLockedFileYieldsToTheContext(t *testing.T) {
	s := must(Open(t.TempDir()))
	if err := create(t, s, "k", 0); err != nil {
		t.Fatal(err)
	}
	other := must(bolt.Open(s.path, 0, nil))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := s.Get(ctx, store.GetRequest{Key: "k"})
	if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, store.ErrUnusable) {
		t.Errorf("got %v, want the context's error", err)
	}
	if err := errors.Join(other.Close(), create(t, s, "later", 0)); err != nil {
		t.Error(err)
	}
}

func TestNotOpen(t *testing.T) {
	closed := must(Open(t.TempDir()))
	for _, s := range []*Store{nil, {}, closed} {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
		wantUnusable(t, create(t, s, "k", 0), "not open")
	}
	_, err := Open("")
	wantUnusable(t, err, "needs a directory")
}

func TestDefaultDir(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("LocalAppData", home)
	t.Setenv("XDG_STATE_HOME", filepath.Join(home, "state"))
	if got := must(DefaultDir()); got != filepath.Join(home, "state", "firn") {
		t.Errorf("got %s", got)
	}
	t.Setenv("XDG_STATE_HOME", "relative")
	if got := must(DefaultDir()); !strings.HasPrefix(got, home) || strings.Contains(got, "relative") {
		t.Errorf("got %s, want a directory under %s", got, home)
	}
}

// The fixture was written by format 1, and every later release must read it.
func TestFixture(t *testing.T) {
	if order.Uint16([]byte{1, 0}) != 1 {
		t.Skip("bbolt files are in the machine's byte order, and this one is little-endian")
	}
	s := must(Open(t.TempDir()))
	if err := os.WriteFile(s.path, must(os.ReadFile("testdata/format-1.db")), 0o600); err != nil {
		t.Fatal(err)
	}
	s.uptime = func() time.Duration { return time.Hour }
	e := must(s.Get(t.Context(), store.GetRequest{Key: "default/workers/0"})).Entry
	if string(e.Value) != "value of default/workers/0" || !e.Held {
		t.Errorf("got %+v", e)
	}
	must(s.Swap(t.Context(), store.SwapRequest{Key: e.Key, Version: e.Version, Value: []byte("v")}))
}

func TestCloseWaitsForACallThatWasGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := must(Open(t.TempDir()))
		ctx, giveUp := context.WithCancel(t.Context())
		var finished atomic.Bool
		_, err := call(ctx, s, nil, func() (struct{}, error) {
			giveUp()
			time.Sleep(closeWait / 2)
			finished.Store(true)
			return struct{}{}, nil
		})
		if s.Close(); err == nil || !finished.Load() {
			t.Errorf("the call returned %v, and had finished at Close: %v", err, finished.Load())
		}
	})
}
