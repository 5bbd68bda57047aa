package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/serve"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store/storeurl"
)

const childVariable = "CHAOS_CHILD"

// childSpec tells a child what to be. One of its fields is set.
type childSpec struct {
	Member *memberSpec
	Node   *nodeSpec
}

// memberSpec is one member of the etcd cluster.
type memberSpec struct {
	Name, Dir, Addr, Peer, Cluster string
}

// nodeSpec is a server if it has addresses, and otherwise a library process.
type nodeSpec struct {
	Name, Store string
	HTTP, GRPC  string
	Policy      firn.ClockPolicy
	Offset      time.Duration // of its clock at the start
	Rate        int
	Plant       bool
}

func (c childSpec) command() (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	spec, err := json.Marshal(c)
	cmd := exec.Command(self)
	// The user's own settings must not steer a child.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FIRN_") || strings.HasPrefix(v, "PG") })
	cmd.Env = append(cmd.Env, childVariable+"="+string(spec))
	return cmd, err
}

// runIfChild does not return in a child.
func runIfChild() {
	text := os.Getenv(childVariable)
	if text == "" {
		return
	}
	// Ctrl-C reaches the whole group, but the parent decides when children end.
	signal.Ignore(os.Interrupt)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	var spec childSpec
	err := json.Unmarshal([]byte(text), &spec)
	switch {
	case err != nil:
	case spec.Member != nil:
		err = spec.Member.run(ctx)
	case spec.Node.HTTP != "":
		err = spec.Node.serve(ctx)
	default:
		err = spec.Node.library(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (m *memberSpec) run(ctx context.Context) error {
	config := embed.NewConfig()
	config.Name, config.Dir, config.InitialCluster = m.Name, m.Dir, m.Cluster
	config.ListenClientUrls = []url.URL{{Scheme: "http", Host: m.Addr}}
	config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: m.Peer}}
	config.AdvertiseClientUrls, config.AdvertisePeerUrls = config.ListenClientUrls, config.ListenPeerUrls
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.EnableGRPCGateway = false
	e, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	defer e.Close()
	select {
	case <-ctx.Done():
		return nil
	case err := <-e.Err():
		return err
	}
}

// clock returns a wall clock whose offset follows the numbers on standard input.
func (n *nodeSpec) clock() func() time.Time {
	var offset atomic.Int64
	offset.Store(int64(n.Offset))
	go func() {
		for {
			var next int64
			if _, err := fmt.Fscanln(os.Stdin, &next); err != nil {
				return
			}
			offset.Store(next)
		}
	}()
	return func() time.Time { return time.Now().Add(time.Duration(offset.Load())).Round(0) }
}

func (n *nodeSpec) serve(ctx context.Context) error {
	policy, err := n.Policy.MarshalText()
	if err != nil {
		return err
	}
	cmd := serve.Command(serve.Options{Now: n.clock()})
	cmd.SetArgs([]string{
		"--store", n.Store, "--node", n.Name, "--http", n.HTTP, "--grpc", n.GRPC, "--ttl", ttl.String(),
		"--worker-range", fmt.Sprintf("0-%d", workers-1), "--on-clock-back", string(policy),
	})
	return cmd.ExecuteContext(ctx)
}

// library writes IDs to standard output, as runs, until it is told to stop.
func (n *nodeSpec) library(ctx context.Context) error {
	st, err := storeurl.Open(ctx, n.Store)
	if err != nil {
		return err
	}
	defer st.Close()
	config := firn.Config{Node: n.Name, TTL: ttl, WorkerRange: firn.Workers(0, workers-1), OnClockBack: n.Policy, Now: n.clock()}
	gen, err := firn.Open(ctx, st, config)
	for err != nil {
		fmt.Fprintln(os.Stderr, err)
		if !host.Sleep(ctx, 100*time.Millisecond) {
			return nil
		}
		gen, err = firn.Open(ctx, st, config)
	}
	defer gen.Close()

	// At a high rate it draws in every other tick, so that two holders of one
	// worker would soon collide. At a low rate it spares the processor.
	draws := min(max(n.Rate/250, 1), 500) // a second
	interval := time.Second / time.Duration(draws)
	ids := make([]firn.ID, max(n.Rate/draws, 1))
	var out []byte
	for pace := time.Tick(interval); ctx.Err() == nil; <-pace {
		// The first ID comes from Next, so that both ways to draw are audited.
		if ids[0], err = gen.Next(ctx); err != nil {
			continue
		}
		drawn := ids
		if gen.Fill(ctx, ids[1:]) != nil {
			drawn = ids[:1]
		}
		if n.Plant {
			drawn, n.Plant = append(slices.Clone(drawn), ids[0]), false
		}
		out = out[:0]
		for r := range runsOf(drawn) {
			out = r.append(out)
		}
		if _, err := os.Stdout.Write(out); err != nil {
			return err
		}
	}
	return nil
}

// patience bounds every wait for something that must happen.
const patience = 2 * time.Minute

// await polls until attempt succeeds, and otherwise returns its last error.
func await(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		once, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := attempt(once)
		cancel()
		if err == nil || !host.Sleep(ctx, 20*time.Millisecond) {
			return err
		}
	}
}
