package zkstore

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/internal/testkit/zookeeper"
	"github.com/firnid/firn/store"
)

func within[Req, Res any](t *testing.T, limit time.Duration, call func(context.Context, Req) (Res, error), req Req) (Res, error) {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	return call(ctx, req)
}

func testGrantedTimeout(t *testing.T, s *zookeeper.Server) {
	st := open(t, s.URL())
	var version store.Version
	for asked, want := range map[time.Duration]time.Duration{
		time.Nanosecond:  zookeeper.MinTTL,
		17 * time.Second: 17 * time.Second,
		2 * time.Minute:  zookeeper.MaxTTL,
		1000 * time.Hour: zookeeper.MaxTTL,
	} {
		res := swap(t, st, "granted/timeout", version, asked)
		if version = res.Version; res.TTL != want {
			t.Errorf("asked for %v and was granted %v, want %v", asked, res.TTL, want)
		}
	}
	for i := range time.Duration(2 * maxSessions) {
		version = swap(t, st, "granted/timeout", version, (20+i)*time.Second).Version
	}
	if n := len(st.sessions.(*pool).open); n != maxSessions {
		t.Errorf("%d sessions are open, want %d", n, maxSessions)
	}
}

// The holder logs in with a password, which its next session needs again.
func testSessionExpiry(t *testing.T, s *zookeeper.Server) {
	const key = "workers/1"
	p := proxy.New(t, s.Addr())
	url := func(addr string) string { return "zookeeper://firn:" + secret + "@" + addr + "/expiry" }
	holder, rival := open(t, url(p.Addr())), open(t, url(s.Addr()))
	sent := time.Now()
	first := swap(t, holder, key, "", zookeeper.MinTTL)

	p.Cut()
	eventually(t, "the server ends the session", func() bool { return !get(t, rival, key).Held })
	if age := time.Since(sent); age < first.TTL {
		t.Errorf("the lease ended after %v of %v", age, first.TTL)
	}

	p.Heal()
	eventually(t, "the holder renews on a new session", func() bool {
		_, err := holder.Swap(t.Context(), store.SwapRequest{Key: key, Version: get(t, rival, key).Version, Value: []byte("v"), TTL: zookeeper.MinTTL})
		if errors.Is(err, store.ErrUnusable) {
			t.Fatal(err)
		}
		return err == nil && get(t, rival, key).Held
	})
}

func testLeaseOutlivesClose(t *testing.T, s *zookeeper.Server) {
	const key = "outlives/close"
	holder, rival := open(t, s.URL()), open(t, s.URL())
	sent := time.Now()
	ttl := swap(t, holder, key, "", zookeeper.MinTTL).TTL
	check(t, holder.Close())
	eventually(t, "the lease ends", func() bool { return !get(t, rival, key).Held })
	if age := time.Since(sent); age < ttl {
		t.Errorf("the lease ended after %v of %v", age, ttl)
	}
	_, err := holder.Get(t.Context(), store.GetRequest{Key: key})
	wantUnusable(t, err, "closed")
}

// A lease that its writer never heard of must end too, though the session lives.
func testLostReply(t *testing.T, s *zookeeper.Server) {
	const key = "lost/reply"
	p := proxy.New(t, s.Addr())
	holder, rival := open(t, "zookeeper://"+p.Addr()), open(t, s.URL())
	swap(t, holder, "lost/first", "", zookeeper.MinTTL)
	landed := func() bool {
		res, _ := rival.Get(t.Context(), store.GetRequest{Key: key})
		return res.Entry.Version != ""
	}
	p.DropRepliesWhen(landed)
	failed := make(chan error, 1)
	go func() {
		_, err := holder.Swap(t.Context(), store.SwapRequest{Key: key, Value: []byte("v"), TTL: zookeeper.MinTTL})
		failed <- err
	}()
	eventually(t, "the write lands", landed)
	p.Cut()
	if err := <-failed; err == nil {
		t.Fatal("the swap had its reply")
	}
	p.Heal()
	eventually(t, "the lease ends", func() bool { return !get(t, rival, key).Held })
}

func testSilentServer(t *testing.T, s *zookeeper.Server) {
	one, other := proxy.New(t, s.Addr()), proxy.New(t, s.Addr())
	st := open(t, "zookeeper://"+one.Addr()+","+other.Addr())
	swap(t, st, "silent/server", "", zookeeper.MaxTTL)
	conn := must(st.sessions.get(0))(t).client()
	session := conn.SessionID()
	if conn.Server() == other.Addr() {
		one = other
	}

	one.Partition()
	req := store.GetRequest{Key: "silent/server"}
	if _, err := within(t, silenceLimit+time.Second, st.Get, req); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want the context's error", err)
	}
	dropped := time.Now()
	eventually(t, "the other server answers", func() bool {
		_, err := within(t, time.Second, st.Get, req)
		return err == nil
	})
	// The client alone would wait for two thirds of the timeout.
	if took := time.Since(dropped); took > zookeeper.MaxTTL/2 || conn.SessionID() != session {
		t.Errorf("moved after %v, from session %x to %x", took, session, conn.SessionID())
	}
}

// A server that has lost writes refuses every client that saw them.
func testRestore(t *testing.T) {
	s := zookeeper.New(t)
	st := open(t, s.URL())
	var version store.Version
	for range 50 {
		version = swap(t, st, "k", version, zookeeper.MinTTL).Version
	}
	s.Kill()
	check(t, os.RemoveAll(s.DataDir()))
	check(t, s.Restart())
	eventually(t, "the store finds the record gone", func() bool {
		res, err := within(t, 5*time.Second, st.Get, store.GetRequest{Key: "k"})
		return err == nil && res.Entry.Version == ""
	})
}
