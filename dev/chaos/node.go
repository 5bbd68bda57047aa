package main

import (
	"context"
	"encoding/gob"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/proxy"
)

// node is a server or a pod, across its restarts.
type node struct {
	*tally
	// A server uses only the settings.
	podSpec
	// A server has addresses.
	http, grpc, resp string
	// offset is that of its clock, if that can step, and skew the offset when no fault is on it.
	offset *time.Duration
	skew   time.Duration
	leaks  bool
	// watch, if set, also hears of its calls.
	watch *watch
	// proxies carry all its traffic to the stores.
	// The last lastStoreAddrs lead to the witness, if it has one.
	proxies        []*proxy.Proxy
	lastStoreAddrs int

	process     *proc.Process
	clock       *os.File // its standard input
	stopCalling context.CancelFunc
	calling     sync.WaitGroup
}

func (n *node) isServer() bool { return n.http != "" }

// use gives the node's next life a store, and perhaps a witness.
func (n *node) use(stores ...database) *node {
	n.Stores = nil
	for _, db := range stores {
		var through []string
		for _, addr := range db.addrs() {
			p := must(proxy.Start(addr))
			n.proxies, through = append(n.proxies, p), append(through, p.Addr())
		}
		n.Stores, n.lastStoreAddrs = append(n.Stores, db.url(through)), len(through)
	}
	return n
}

func (n *node) command() *exec.Cmd {
	if !n.isServer() {
		return childSpec{Pod: &n.podSpec, Offset: n.offset}.command()
	}
	args := []string{"serve", "--node", n.Name, "--http", n.http, "--grpc", n.grpc, "--ttl", n.TTL.String(), "--on-clock-back", n.OnClock.String()}
	if n.Workers != (firn.WorkerRange{}) {
		args = append(args, "--worker-range", n.Workers.String())
	}
	args = append(args, "--resp", n.resp, "--on-outage", n.OnOutage.String())
	if n.Reserve > 0 {
		args = append(args, "--counters", counterName, "--counter-reserve", n.Reserve.String())
	}
	return childSpec{Args: append(args, storeFlags(n.Stores)...), Offset: n.offset, Leak: n.leaks}.command()
}

func storeFlags(urls []string) []string {
	if len(urls) == 1 {
		return []string{"--store", urls[0]}
	}
	return []string{"--store", urls[0], "--witness", urls[1]}
}

// start begins a life, and does not wait for its first ID.
func (n *node) start() *node {
	cmd := n.command()
	n.Repeat = false
	stdin, clock, err := os.Pipe()
	check(err)
	defer stdin.Close()
	cmd.Stdin, n.clock = stdin, clock

	tell := n.hear
	if n.Service == nil {
		tell = n.rising(tell)
	}
	ctx, cancel := context.WithCancel(context.Background())
	if n.stopCalling = cancel; n.isServer() {
		n.calling.Go(func() { n.poll(ctx, tell) })
	} else {
		calls, stdout, err := os.Pipe()
		check(err)
		defer stdout.Close()
		cmd.Stdout = stdout
		n.calling.Go(func() { readCalls(calls, tell) })
	}
	n.process = must(proc.Start(cmd, filepath.Join(n.rig.dir, n.Name+".log")))
	n.rig.mind(n.Name, n.process)
	return n
}

func (n *node) hear(c call) {
	if n.tell(c); n.watch != nil && c.Kind == snowflakes && len(c.Runs) > 0 && !c.Coasting {
		n.watch.saw(n, firn.ID(c.Runs[0].First), c.Began)
	}
}

func readCalls(calls *os.File, tell func(call)) {
	defer calls.Close()
	for in := gob.NewDecoder(calls); ; {
		var c call
		if in.Decode(&c) != nil {
			return
		}
		tell(c)
	}
}

// poll draws from a server over HTTP, with no retry, from when it is first ready.
func (n *node) poll(ctx context.Context, tell func(call)) {
	web := &http.Client{Transport: &http.Transport{}}
	defer web.CloseIdleConnections()
	for {
		if _, err := fetch(ctx, web, http.MethodGet, "http://"+n.http+"/readyz", http.StatusOK); err == nil {
			break
		}
		if !host.Sleep(ctx, n.rig.every) {
			return
		}
	}
	c := caller{n.rig.every, n.Limit, tell}
	var both sync.WaitGroup
	both.Go(func() { c.inTurn(ctx, overHTTP(web, snowflakes, n.http, 100)) })
	both.Go(func() { c.inTurn(ctx, overHTTP(web, numbers, n.http, orderBatch)) })
	both.Wait()
}

func (n *node) stop() { n.end(func(p *proc.Process) { p.Stop(syscall.SIGTERM) }) }
func (n *node) kill() { n.end((*proc.Process).Kill) }

// end waits for the last ID that the process wrote.
func (n *node) end(how func(*proc.Process)) {
	if n.process == nil {
		return
	}
	n.stopCalling()
	n.rig.release(n.process)
	how(n.process)
	n.process = nil
	_ = n.clock.Close()
	n.calling.Wait()
}

func (n *node) setClock(step time.Duration) {
	*n.offset = n.skew + step
	must(fmt.Fprintln(n.clock, int64(*n.offset)))
}

func (n *node) network(change func(*proxy.Proxy)) {
	for _, p := range n.proxies {
		change(p)
	}
}
