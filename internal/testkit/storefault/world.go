package storefault

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/store"
)

const patience = 3 * time.Minute

// world is one test's namespace, and the record of every ID issued in it.
type world struct {
	*testing.T
	Backend
	ctx       context.Context
	namespace string
	direct    store.Store

	mu sync.Mutex
	// users maps a worker's tick to the one member that may use it. That is
	// stricter than looking for equal IDs, which need equal sequences too.
	users map[firn.Fields]*member
}

func newNamespace() string { return fmt.Sprintf("f%012x", rand.Uint64()>>16) }

func newWorld(t *testing.T, b Backend) *world {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	w := &world{T: t, Backend: b, ctx: ctx, namespace: newNamespace(), users: map[firn.Fields]*member{}}
	w.direct = w.connect(b.Addr)
	_, err := firn.CreateNamespace(ctx, w.direct, firn.NamespaceConfig{Name: w.namespace})
	w.check(err)
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) connect(addr string) store.Store {
	st, err := w.Open(addr)
	w.check(err)
	w.Cleanup(func() { _ = st.Close() })
	return st
}

func (w *world) await(what string, done func() bool) {
	w.Helper()
	for !done() {
		if w.ctx.Err() != nil {
			w.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(w.TTL / 50)
	}
}

// read gets a key past every proxy, and waits for a server that is coming back.
func (w *world) read(key string) (e store.Entry) {
	w.Helper()
	w.await("the server answers", func() bool {
		res, err := w.direct.Get(w.ctx, store.GetRequest{Key: key})
		e = res.Entry
		return err == nil
	})
	return e
}

func (w *world) workerKey() string { return record.WorkerKey(w.namespace, 0) }

// member is a generator behind a proxy of its own.
type member struct {
	*world
	name   string
	proxy  *proxy.Proxy
	tap    *tap
	config firn.Config
	gen    *firn.Generator
	alerts sync.Map // by firn.EventKind

	turn sync.Mutex
	last firn.ID
}

// member prepares a generator that can use worker 0 alone.
func (w *world) member(name string) *member {
	m := &member{world: w, name: name, proxy: proxy.New(w, w.Addr)}
	m.tap = &tap{Store: w.connect(m.proxy.Addr())}
	m.config = firn.Config{
		Namespace: w.namespace, Node: name, TTL: w.TTL, WorkerRange: firn.Workers(0, 0),
		Logger:  slog.New(slog.DiscardHandler),
		OnEvent: func(e firn.Event) { m.alerts.Store(e.Kind, e) },
	}
	return m
}

// lagging sets the member's clock back, so that a lease alone would let it
// reuse the ticks of the holder before it.
func (m *member) lagging() *member {
	m.config.Now = func() time.Time { return time.Now().Add(-time.Second) }
	return m
}

// start opens the generator, and takes IDs from it until the test ends.
func (m *member) start() *member {
	m.Helper()
	var err error
	m.gen, err = firn.Open(m.ctx, m.tap, m.config)
	m.check(err)
	ctx, stop := context.WithCancel(m.ctx)
	var pump sync.WaitGroup
	pump.Go(func() {
		for ctx.Err() == nil {
			_ = m.next()
			time.Sleep(3 * time.Millisecond)
		}
	})
	m.Cleanup(func() {
		m.proxy.Heal()
		_ = m.gen.Close()
		stop()
		pump.Wait()
	})
	return m
}

// next takes one ID and checks it against all others.
func (m *member) next() error {
	m.turn.Lock()
	defer m.turn.Unlock()
	id, err := m.gen.Next(m.ctx)
	if err != nil {
		return err
	}
	tick, err := firn.Layout{}.Decode(id)
	if err != nil || id <= m.last {
		m.Errorf("%s issued %d after %d (%v)", m.name, id, m.last, err)
	}
	m.last, tick.Sequence = id, 0
	m.mu.Lock()
	defer m.mu.Unlock()
	if other := m.users[tick]; other != nil && other != m {
		m.Errorf("%s and %s both used worker %d at %v", other.name, m.name, tick.Worker, tick.Time)
	}
	m.users[tick] = m
	return nil
}

func (m *member) alerted(kind firn.EventKind) bool {
	_, ok := m.alerts.Load(kind)
	return ok
}

// awaitHealth waits for a renewal and an ID, and expects no false alarm.
func (m *member) awaitHealth() {
	m.Helper()
	renewals := m.gen.Status().Counts.Renewals
	m.await(m.name+" renews and issues", func() bool { return m.gen.Status().Counts.Renewals > renewals && m.next() == nil })
	if m.gen.Status().Counts.SetBacks > 0 {
		m.Errorf("%s found the store set back", m.name)
	}
}
