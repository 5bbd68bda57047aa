//go:build unix

package main

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli"
	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/need"
)

const (
	// contested is one worker with 32 IDs a tick. Whoever has it uses them all,
	// so two holders at once would be sure to collide.
	contested = "--layout time=41,worker=3,sequence=5 --worker-range 7 "
	// halfSecond is how far the IDs of that layout move in 500 ticks.
	halfSecond = 500 << (3 + 5)
)

func TestFleet(t *testing.T) {
	need.Long(t)
	t.Parallel()
	server := etcd.New(t)
	client, err := server.Client()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	const narrow = "time=41,worker=3,sequence=5"
	onEtcd := func(namespace, layout string) string {
		where := "--namespace " + namespace + " --store " + server.URL()
		create := strings.Fields("namespace create --layout " + layout + " " + where)
		if cli.Main(create, cli.Options{Stdout: t.Output(), Stderr: t.Output()}) != 0 {
			t.Errorf("namespace %s was not created", namespace)
		}
		return where
	}
	t.Run("twenty on the local store", func(t *testing.T) { twentyWithOneName(t, localStore(t)) })
	t.Run("twenty on etcd", func(t *testing.T) { twentyWithOneName(t, onEtcd("twenty", "default")) })

	// These mostly wait for leases, so all run at once, however few the cores.
	var running sync.WaitGroup
	defer running.Wait()
	for name, test := range map[string]func(*testing.T){
		"killed on the local store": func(t *testing.T) { killedThenClockBack(t, localStore(t)) },
		"killed on etcd":            func(t *testing.T) { killedThenClockBack(t, onEtcd("killed", narrow)) },
		"stopped":                   func(t *testing.T) { stoppedPastTheLease(t, onEtcd("stopped", narrow)) },
		"revoked":                   func(t *testing.T) { leaseRevoked(t, onEtcd("revoked", narrow), client) },
	} {
		running.Go(func() { t.Run(name, test) })
	}
}

// startHolder returns an endless gen that has begun to print. With a short TTL
// gen soon gives up on a slow machine, so it is started again until it claims.
func startHolder(t *testing.T, flags string) *child {
	t.Helper()
	c := start(t, endless+flags).drain()
	await(t, "a first ID", func() bool {
		select {
		case <-c.drained:
			if c.status() != 1 || !strings.Contains(c.stderr(), "gave up") {
				t.Fatalf("firn %s ended", c.line)
			}
			c = start(t, endless+flags).drain()
		default:
		}
		return c.latest() > 0
	})
	return c
}

func twentyWithOneName(t *testing.T, where string) {
	// Each prints more than a pipe holds, so all run until they are read.
	const count = 6000
	children := make([]*child, 20)
	for i := range children {
		children[i] = start(t, fmt.Sprintf("gen -n %d --node same --ttl 10m %s", count, where))
	}
	for _, c := range children {
		c.awaitOutput()
	}
	if held := holders(t, where); len(held) != len(children) {
		t.Errorf("held: %v", held)
	}
	workers := map[int]bool{}
	for _, c := range children {
		ids := c.drain().allIDs()
		if len(ids) != count || c.status() != 0 {
			t.Fatalf("%d IDs and status %d", len(ids), c.status())
		}
		fields, err := firn.Layout{}.Decode(ids[0])
		if err != nil || workers[fields.Worker] {
			t.Errorf("worker %d came twice (%v)", fields.Worker, err)
		}
		workers[fields.Worker] = true
	}
	demandNoDuplicate(t, children...)
	if held := holders(t, where); len(held) > 0 {
		t.Errorf("still held: %v", held)
	}
}

func stoppedPastTheLease(t *testing.T, where string) {
	first := startHolder(t, contested+"--node first --ttl 3s "+where)
	if err := first.Pause(); err != nil {
		t.Fatal(err)
	}
	await(t, "the lease to end", func() bool { return len(holders(t, where)) == 0 })
	second := start(t, endless+contested+"--node second --ttl 1m "+where).drain()
	second.awaitAbove(0)

	said := len(first.stderr())
	if err := first.Resume(); err != nil {
		t.Fatal(err)
	}
	await(t, "the first holder's warning", func() bool { return len(first.stderr()) > said })
	second.awaitAbove(second.latest() + halfSecond)
	second.Stop(syscall.SIGTERM)

	// With the worker free again, the first goes on by itself.
	second.allIDs()
	first.awaitAbove(second.latest())
	first.Stop(syscall.SIGTERM)
	demandNoDuplicate(t, first, second)
}

func leaseRevoked(t *testing.T, where string, client *clientv3.Client) {
	first := startHolder(t, contested+"--node first --ttl 6s "+where)
	// This much patience lets it claim while the first holder's window is open.
	second := start(t, endless+contested+"--node second --ttl 1m --max-wait 1m "+where).drain()
	await(t, "the second to take the worker", func() bool {
		keys, err := client.Get(t.Context(), "", clientv3.WithPrefix())
		if err != nil {
			t.Fatal(err)
		}
		if holders(t, where)[7] == "second" {
			return true
		}
		for _, kv := range keys.Kvs {
			if kv.Lease != 0 && strings.Contains(string(kv.Key), "revoked/") {
				// It fails if the lease has been replaced; the next round sees to that.
				_, _ = client.Revoke(t.Context(), clientv3.LeaseID(kv.Lease))
			}
		}
		return false
	})
	second.awaitAbove(0)
	second.awaitAbove(second.latest() + halfSecond)
	first.Stop(syscall.SIGTERM)
	second.Stop(syscall.SIGTERM)
	demandNoDuplicate(t, first, second)
	if first.latest() >= second.allIDs()[0] {
		t.Errorf("the first holder reached %v, and the second began at %v", first.latest(), second.allIDs()[0])
	}
}

func killedThenClockBack(t *testing.T, where string) {
	const back = offsetVariable + "=-5s"
	flags := contested + "--node same " + where
	killed := startHolder(t, "--ttl 3s "+flags)
	killed.Kill()
	killed.allIDs()
	await(t, "the lease to end", func() bool { return len(holders(t, where)) == 0 })

	// By default it refuses, unless the machine is so slow that the clock has caught up.
	stopping := start(t, "gen -n 100 --ttl 1m "+flags, back).drain()
	if ids := stopping.allIDs(); len(ids) == 0 && (stopping.status() != 1 || !strings.Contains(stopping.stderr(), "behind")) {
		t.Errorf("status %d without an ID", stopping.status())
	}
	borrowing := start(t, "gen -n 100 --ttl 1m --on-clock-back borrow "+flags, back).drain()
	if ids := borrowing.allIDs(); len(ids) != 100 {
		t.Errorf("borrow gave %d IDs", len(ids))
	}
	for _, c := range []*child{stopping, borrowing} {
		if ids := c.allIDs(); len(ids) > 0 && ids[0] <= killed.latest() {
			t.Errorf("%v came after %v", ids[0], killed.latest())
		}
	}
	demandNoDuplicate(t, killed, stopping, borrowing)
}
