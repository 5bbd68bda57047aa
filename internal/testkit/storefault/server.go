package storefault

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/store"
)

// restart crashes the server under three holders, while a fourth worker
// passes from a generator before the crash to a lagging one after it.
func restart(w *world) {
	var holders []*member
	for i := range 3 {
		m := w.member("holder-" + strconv.Itoa(i))
		m.config.WorkerRange = firn.Workers(1, 3)
		holders = append(holders, m.start())
	}
	leaver := w.member("leaver").start()
	leaver.awaitHealth()
	_ = leaver.gen.Close()
	before := w.read(w.workerKey())

	if w.Stop != nil {
		holders[0].awaitHealth()
		w.Stop()
		holders[0].flowsUntilFence()
	}
	w.check(w.Restart())

	if after := w.read(w.workerKey()); after.Version != before.Version || !bytes.Equal(after.Value, before.Value) {
		w.Errorf("the restart changed a record from %s to %s, or its version", before.Value, after.Value)
	}
	for _, m := range append(holders, w.member("successor").lagging().start()) {
		m.awaitHealth()
	}
}

// flowsUntilFence watches a generator whose server has stopped.
func (m *member) flowsUntilFence() {
	// Once a renewal has failed, no earlier one can still move the fence.
	failures := m.gen.Status().Counts.RenewalFailures
	m.await("a renewal fails", func() bool { return m.gen.Status().Counts.RenewalFailures > failures })
	asked := time.Now()
	left := m.gen.Status().FenceIn
	earliest, latest := asked.Add(left), time.Now().Add(left)
	for over := false; !over; time.Sleep(time.Millisecond) {
		began := time.Now()
		err := m.next()
		if time.Now().Before(earliest) && err != nil {
			m.Fatalf("%v before the fence: %v", time.Until(earliest), err)
		}
		if over = began.After(latest); over && !errors.Is(err, firn.ErrFenced) {
			m.Fatalf("%v after the fence: got %v, want ErrFenced", began.Sub(latest), err)
		}
	}
}

func deletedRecord(w *world) {
	holder := w.member("holder").start()
	w.check(w.Delete(w.workerKey()))
	// One renewal may have landed before the deletion and not be counted yet.
	allowed := holder.gen.Status().Counts.Renewals + 1
	w.await("the holder notices", func() bool {
		c := holder.gen.Status().Counts
		if c.SetBacks == 0 && c.Renewals > allowed {
			w.Fatal("the holder renewed a deleted record")
		}
		return c.SetBacks > 0
	})
	w.await("the holder alerts", func() bool { return holder.alerted(firn.EventStoreSetBack) })
	w.await("the holder writes its record back", func() bool { return w.read(w.workerKey()).Held && holder.next() == nil })
	w.await("the holder notes a break", func() bool { return holder.alerted(firn.EventBreak) })
}

// fixtures shows that the store carries the one record format unchanged.
func fixtures(w *world) {
	for key, name := range map[string]string{record.NamespaceKey(w.namespace): "namespace-v1.json", w.workerKey(): "worker-released-v1.json"} {
		value := w.fixture(name)
		_, err := w.direct.Swap(w.ctx, store.SwapRequest{Key: key, Version: w.read(key).Version, Value: value})
		w.check(err)
		if got := w.read(key).Value; !bytes.Equal(got, value) {
			w.Errorf("%s came back as %s", name, got)
		}
	}
	ns, err := firn.Inspect(w.ctx, w.direct, w.namespace)
	w.check(err)
	if ns.Floor != 1<<53+1 || len(ns.Workers) != 1 || ns.Workers[0].Node != "pod-a" || ns.Workers[0].Ceiling.UnixMilli() != 1780000004321 {
		w.Errorf("the fixtures read as %+v", ns)
	}

	holder := w.member("holder").start()
	stored := w.read(w.workerKey())
	rec, err := record.DecodeWorker(stored.Key, stored.Value)
	w.check(err)
	if identity := holder.gen.Status().Identity; identity != ns.Identity || rec.Node != "holder" || !bytes.Equal(rec.Encode(), stored.Value) {
		w.Errorf("a generator on the fixtures has the identity %s and wrote %s", identity, stored.Value)
	}
}

func (w *world) fixture(name string) []byte {
	top, err := need.Checkout()
	w.check(err)
	value, err := os.ReadFile(filepath.Join(top, "internal", "core", "record", "testdata", name))
	w.check(err)
	return bytes.TrimSpace(value)
}

// serverID shows that another address does not pass for another server.
func serverID(w *world) {
	direct, err := w.direct.(store.ServerNamer).ServerID(w.ctx)
	w.check(err)
	proxied, err := w.member("caller").tap.Store.(store.ServerNamer).ServerID(w.ctx)
	w.check(err)
	if direct == "" || proxied != direct && !w.NamedByAddress {
		w.Errorf("the server is %q, and %q through a proxy", direct, proxied)
	}
}
