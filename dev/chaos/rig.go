package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/proxy"
)

const (
	// podBatch is over a quarter of a tick, so two batches in one tick overlap wherever they start.
	podBatch = 1200
	// At the default pace, orderBatch uses up a counter's block in 40 s, so a longer outage needs the reserve.
	orderBatch = 10
)

// rig is the stores, processes and clients of one run. Its steps, like a
// test's, end the run if they fail: see [check].
type rig struct {
	options
	dir      string
	progress io.Writer
	began    time.Time
	// ctx ends on a signal, or when a process ends by itself.
	ctx   context.Context
	abort context.CancelCauseFunc
	// template is the settings of each new node.
	template     settings
	ids, numbers ledger
	// layout is the one that the namespace is created with.
	layout firn.Layout
	// mayFail is the share of calls that may fail.
	mayFail float64
	facts   []fact
	misses  []error
	jobs    sync.WaitGroup

	// repeats counts the commands that were run again.
	repeats atomic.Int64

	mu      sync.Mutex
	tallies []*tally
	names   map[string]int
	minded  map[*proc.Process]bool
	cleanup []func()
}

func newRig(ctx context.Context, o options, dir string, progress io.Writer) *rig {
	r := &rig{options: o, dir: dir, progress: progress, began: time.Now(), names: map[string]int{}, minded: map[*proc.Process]bool{}}
	r.ctx, r.abort = context.WithCancelCause(ctx)
	r.template = settings{TTL: o.ttl, OnOutage: firn.Coast, Reserve: 120 * max(o.ttl, 30*time.Second)}
	if o.plant == plantFence {
		r.template.OnOutage = firn.Fence
	}
	return r
}

// onClose has close call f, before whatever was given earlier.
func (r *rig) onClose(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanup = append(r.cleanup, f)
}

func (r *rig) close() {
	r.abort(nil)
	r.jobs.Wait()
	for _, f := range slices.Backward(r.cleanup) {
		f()
	}
}

// mind ends the run if a process ends before it is released.
func (r *rig) mind(name string, p *proc.Process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.minded[p] = true
	go func() {
		err := p.Wait()
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.minded[p] {
			r.abort(errors.Join(fmt.Errorf("%s ended by itself:\n%s", name, p.LogTail()), err))
		}
	}()
}

func (r *rig) release(p *proc.Process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.minded, p)
}

// newName numbers those of one role.
func (r *rig) newName(role string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names[role]++
	return fmt.Sprint(role, "-", r.names[role])
}

func (r *rig) newTally(role string) *tally {
	t := &tally{name: r.newName(role), rig: r}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tallies = append(r.tallies, t)
	return t
}

// pod returns a pod that has not started.
func (r *rig) pod(role string, stores ...database) *node {
	n := &node{tally: r.newTally(role), podSpec: podSpec{settings: r.template, Batch: podBatch, Every: r.every, OrderEvery: r.every, Limit: r.limit}}
	n.Name, n.Repeat = n.name, r.plant == plantRepeat && n.name == "pod-1"
	r.onClose(func() {
		n.kill()
		n.network((*proxy.Proxy).Close)
	})
	return n.use(stores...)
}

// server returns a server that has not started.
func (r *rig) server(role string, stores ...database) *node {
	n := r.pod(role, stores...)
	n.http, n.grpc, n.resp = must(proc.FreeAddr()), must(proc.FreeAddr()), must(proc.FreeAddr())
	return n
}

func grpcAddrs(nodes []*node) (addrs []string) {
	for _, n := range nodes {
		if n.isServer() {
			addrs = append(addrs, n.grpc)
		}
	}
	return addrs
}

// connect returns a client of the servers among nodes.
func (r *rig) connect(nodes []*node) *client.Client {
	c := must(client.New(grpcAddrs(nodes), client.Config{Timeout: r.limit}))
	r.onClose(func() { _ = c.Close() })
	return c
}

// load makes a request at a fixed rate until the run ends.
func (r *rig) load(t *tally, every time.Duration, req request) {
	r.background(func(ctx context.Context) { caller{every, r.limit, t.tell}.regardless(ctx, req) })
}

// addClient draws from the servers among nodes, in batches and one by one, until the run ends.
func (r *rig) addClient(nodes []*node) (batches *tally) {
	c, batches := r.connect(nodes), r.newTally("client")
	r.load(batches, r.every, batchOf(snowflakes, 1000, c.Fill))
	r.load(r.newTally("buffered-client"), r.every, oneOf(c))
	return batches
}

// background runs a job until stop is called or the run ends.
func (r *rig) background(job func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	done := make(chan struct{})
	r.jobs.Go(func() {
		defer close(done)
		if err := attempt(func() { job(ctx) }); err != nil {
			r.abort(err)
		}
	})
	return func() {
		cancel()
		<-done
	}
}

// tryFirn runs the command as an operator would.
func (r *rig) tryFirn(words string, stores ...database) error {
	cmd := childSpec{Args: append(strings.Fields(words), storeFlags(directURLs(stores))...)}.command()
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	p := must(proc.Start(cmd, ""))
	defer context.AfterFunc(r.ctx, p.Kill)()
	if err := p.Wait(); err != nil {
		return fmt.Errorf("firn %s: %w: %s", words, err, strings.TrimSpace(out.String()))
	}
	return nil
}

// firn runs a command that is safe to repeat until it succeeds, and tells of each refusal.
func (r *rig) firn(words string, stores ...database) {
	r.say("firn %s", words)
	check(await(r.ctx, func(context.Context) error {
		err := r.tryFirn(words, stores...)
		if err != nil {
			r.say("%v", err)
			r.repeats.Add(1)
			r.sleep(time.Second)
		}
		return err
	}))
}

func (r *rig) createCounter(stores ...database) {
	st := must(openStores(r.ctx, directURLs(stores)))
	defer st.Close()
	check(await(r.ctx, func(ctx context.Context) error {
		if _, err := firn.CreateNamespace(ctx, st, firn.NamespaceConfig{Layout: r.layout}); err != nil {
			return err
		}
		def := counter.Definition{Start: 1, TrustStore: len(stores) == 1}
		if _, err := counter.Define(ctx, st, "", counterName, def); !errors.Is(err, counter.ErrExists) {
			return err
		}
		return nil
	}))
}

// inspect reads the namespace, on a new connection.
func (r *rig) inspect(stores ...database) (ns firn.Namespace) {
	st := must(openStores(r.ctx, directURLs(stores)))
	defer st.Close()
	check(await(r.ctx, func(ctx context.Context) (err error) {
		ns, err = firn.Inspect(ctx, st, "")
		return err
	}))
	return ns
}

func (r *rig) say(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.progress, "%5.1f s  %s\n", time.Since(r.began).Seconds(), fmt.Sprintf(format, args...))
}

func (r *rig) sleep(d time.Duration) {
	host.Sleep(r.ctx, d)
	check(context.Cause(r.ctx))
}

// until waits for something that must happen.
func (r *rig) until(what string, done func() bool) {
	for deadline := time.Now().Add(patience + 4*r.ttl); !done(); r.sleep(r.every / 2) {
		if time.Now().After(deadline) {
			check(fmt.Errorf("gave up waiting until %s", what))
		}
	}
}

// issuing waits until each node has served new calls of both kinds.
func (r *rig) issuing(nodes ...*node) {
	const calls = 2
	var before []counts
	for _, n := range nodes {
		before = append(before, n.count())
	}
	for i, n := range nodes {
		r.until(n.name+" issues", func() bool {
			now, was := n.count().served, before[i].served
			return now[snowflakes] >= was[snowflakes]+calls && now[numbers] >= was[numbers]+calls
		})
	}
}

// launch starts nodes, and waits until they issue.
func (r *rig) launch(nodes ...*node) []*node {
	for _, n := range nodes {
		n.start()
	}
	r.issuing(nodes...)
	return nodes
}
