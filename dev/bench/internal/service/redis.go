package service

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/store/storeurl"
)

const (
	// Pipeline is how many commands a connection sends at once, where it pipelines.
	Pipeline = 32

	counterName = "orders"
	benchToken  = "the-token-of-the-benchmark"
)

// Pair is a rate beside a peer's. Ratio is the median of each round's.
type Pair struct{ PerSecond, PeerPerSecond, Ratio float64 }

// RedisResults are medians over the rounds.
type RedisResults struct {
	// Single and Pipelined are beside Redis in memory. Strict is on PostgreSQL,
	// beside a Redis that syncs each write.
	Single, Pipelined, Strict Pair
	// These are a caller with rights and a quota, beside a server that has no callers.
	GuardedRESP, GuardedHTTP Pair
}

// MeasureRedis takes the figures of the Redis protocol and of rights. It needs
// redis-server, redis-benchmark and PostgreSQL, and main must begin with [Child].
func MeasureRedis(ctx context.Context, opts Options) (r RedisResults, err error) {
	for _, program := range []string{"redis-server", "redis-benchmark"} {
		if _, err := exec.LookPath(program); err != nil {
			return r, fmt.Errorf("%w; install the package redis-server", err)
		}
	}
	dir, err := os.MkdirTemp("", "firn-bench-")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(dir)
	database, err := postgres.Start("")
	if err != nil {
		return r, err
	}
	defer database.Close()

	var plain, guarded, strict, memory, synced *child
	for server, start := range map[**child]func() (*child, error){
		&plain:   func() (*child, error) { return startCounting(ctx, "local:"+filepath.Join(dir, "plain"), false) },
		&guarded: func() (*child, error) { return startGuarded(ctx, dir) },
		&strict:  func() (*child, error) { return startCounting(ctx, database.URL(), true) },
		&memory:  func() (*child, error) { return startRedis("--appendonly", "no") },
		&synced:  func() (*child, error) { return startRedis("--appendonly", "yes", "--appendfsync", "always") },
	} {
		if *server, err = start(); err != nil {
			return r, err
		}
		defer (*server).stop()
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	for _, contest := range []struct {
		result *Pair
		sides  [2]load
	}{
		{&r.Single, [2]load{incr(ctx, plain, 1), incr(ctx, memory, 1)}},
		{&r.Pipelined, [2]load{incr(ctx, plain, Pipeline), incr(ctx, memory, Pipeline)}},
		{&r.Strict, [2]load{incr(ctx, strict, 1), incr(ctx, synced, 1)}},
		{&r.GuardedRESP, [2]load{incr(ctx, guarded, 1), incr(ctx, plain, 1)}},
		{&r.GuardedHTTP, [2]load{getIDs(ctx, guarded), getIDs(ctx, plain)}},
	} {
		if *contest.result, err = takeTurns(opts, contest.sides); err != nil {
			return r, err
		}
	}
	return r, nil
}

// load keeps a server busy for about d, and returns its rate.
type load func(d time.Duration) (perSecond float64, err error)

func takeTurns(opts Options, sides [2]load) (Pair, error) {
	var rates [2][]float64
	var ratios []float64
	for round := range 1 + opts.Rounds {
		for _, i := range []int{round % 2, 1 - round%2} {
			rate, err := sides[i](opts.Round)
			if err != nil {
				return Pair{}, err
			}
			rates[i] = append(rates[i], rate)
		}
		ratios = append(ratios, rates[0][round]/rates[1][round])
	}
	return Pair{median(rates[0][1:]), median(rates[1][1:]), median(ratios[1:])}, nil // the first round warms up
}

// incr runs redis-benchmark, which takes a count and not a time. The last
// round's rate sets the count. The program fails on any error in a reply.
func incr(ctx context.Context, server *child, pipeline int) load {
	host, port, _ := net.SplitHostPort(server.resp)
	last := 10_000 * float64(pipeline)
	return func(d time.Duration) (float64, error) {
		count := max(int(last*d.Seconds())/pipeline, 10*Callers) * pipeline
		args := []string{"-h", host, "-p", port, "--csv", "-c", strconv.Itoa(Callers), "-P", strconv.Itoa(pipeline), "-n", strconv.Itoa(count)}
		if server.token != "" {
			args = append(args, "-a", server.token)
		}
		var said bytes.Buffer
		cmd := exec.CommandContext(ctx, "redis-benchmark", append(args, "INCR", counterName)...)
		cmd.Stderr = &said
		out, err := cmd.Output()
		if err != nil {
			return 0, fmt.Errorf("redis-benchmark: %w: %s", err, &said)
		}
		rows, err := csv.NewReader(bytes.NewReader(out)).ReadAll()
		if err != nil || len(rows) == 0 || len(rows[0]) < 2 {
			return 0, fmt.Errorf("redis-benchmark printed no rate: %q", out)
		}
		last, err = strconv.ParseFloat(rows[len(rows)-1][1], 64)
		return last, err
	}
}

func getIDs(ctx context.Context, server *child) load {
	var callers []call
	return func(d time.Duration) (_ float64, err error) {
		if callers == nil {
			if callers, err = connect(ctx, server, "http", 1); err != nil {
				return 0, err
			}
		}
		return throughput(callers, d)
	}
}

func startCounting(ctx context.Context, storeURL string, strict bool, args ...string) (*child, error) {
	st, err := storeurl.Open(ctx, storeURL)
	if err != nil {
		return nil, err
	}
	defer st.Close()
	if _, err := firn.CreateNamespace(ctx, st, firn.NamespaceConfig{}); err != nil {
		return nil, err
	}
	def := counter.Definition{Start: 1, Strict: strict, TrustStore: true}
	if _, err := counter.Define(ctx, st, "", counterName, def); err != nil {
		return nil, err
	}
	resp, err := proc.FreeAddr()
	if err != nil {
		return nil, err
	}
	c, err := start("firn", append(args, "--store", storeURL, "--ttl", "30s", "--resp", resp, "--counters", counterName)...)
	if err == nil {
		c.resp = resp
	}
	return c, err
}

// startGuarded gives its caller a quota that is checked on each call and never reached.
func startGuarded(ctx context.Context, dir string) (*child, error) {
	path := filepath.Join(dir, "callers.yaml")
	callers := fmt.Appendf(nil, `callers: [{name: shop, token_sha256: ["%x"], ids_per_second: 100000000, allow: [
  {namespace: other, actions: [issue, read]}, {namespace: default, actions: [issue], counters: ["invoices:*", %s]}]}]`,
		sha256.Sum256([]byte(benchToken)), counterName)
	if err := os.WriteFile(path, callers, 0o600); err != nil {
		return nil, err
	}
	c, err := startCounting(ctx, "local:"+filepath.Join(dir, "guarded"), false, "--callers", path)
	if err == nil {
		c.token = benchToken
	}
	return c, err
}

func startRedis(args ...string) (c *child, err error) {
	port, err := proc.FreePort()
	if err != nil {
		return nil, err
	}
	c = &child{resp: proc.Addr(port)}
	cmd := exec.Command("redis-server", append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--save", ""}, args...)...)
	return c, c.launch(cmd, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.resp)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
