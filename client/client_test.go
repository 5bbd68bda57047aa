package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/firnid/firn"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// patient suits a machine that is busy with other tests.
var patient = client.Config{Timeout: time.Minute}

func connect(t *testing.T, cfg client.Config, addrs ...string) *client.Client {
	t.Helper()
	c, err := client.New(addrs, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// nextWorker makes one call to a server, and returns that server's worker.
func nextWorker(t *testing.T, c *client.Client) int {
	t.Helper()
	ids := make([]firn.ID, 1)
	if err := c.Fill(t.Context(), ids); err != nil {
		t.Fatal(err)
	}
	fields, _ := firn.Layout{}.Decode(ids[0])
	return fields.Worker
}

func awaitWorker(t *testing.T, c *client.Client, s *idserver.Server) {
	t.Helper()
	want := s.Worker(t)
	idserver.Eventually(t, "a call reaches "+s.GRPC, func() bool { return nextWorker(t, c) == want })
}

func TestEveryKindFromAServerWithALowLimit(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c := connect(t, patient, idserver.StartReady(t, memstore.New(), server.Config{MaxCount: 30}).GRPC)
	ids := make([]firn.ID, 400)
	err := c.Fill(ctx, ids[:100])
	for i := 100; i < len(ids) && err == nil; i++ {
		ids[i], err = c.Next(ctx)
	}
	if err != nil || ids[0] == 0 || !slices.IsSorted(ids) || len(slices.Compact(ids)) != 400 {
		t.Errorf("Snowflake IDs: %v, %v", ids, err)
	}
	uuids, ulids := make([]uuid.UUID, 70), make([]ulid.ULID, 70)
	if err := c.FillUUID7(ctx, uuids); err != nil || uuids[69].Version() != 7 {
		t.Errorf("UUIDv7: %v, %v", uuids[69], err)
	}
	if err := c.FillUUID4(ctx, uuids); err != nil || uuids[69].Version() != 4 {
		t.Errorf("UUIDv4: %v, %v", uuids[69], err)
	}
	if err := c.FillULID(ctx, ulids); err != nil || ulids[69].Compare(ulids[68]) <= 0 {
		t.Errorf("ULID: %v, %v", ulids[69], err)
	}
	if err := c.Fill(ctx, nil); err != nil {
		t.Errorf("no IDs: %v", err)
	}
}

func TestCounters(t *testing.T) {
	t.Parallel()
	ctx, st := t.Context(), memstore.New()
	if _, err := counter.Create(ctx, st, "", "orders", 1); err != nil {
		t.Fatal(err)
	}
	c := connect(t, patient, idserver.StartReady(t, st, server.Config{BlockSize: 10_000}).GRPC)
	if block, err := c.LeaseBlock(ctx, " Orders ", 10); err != nil || block != (counter.Block{First: 1, Last: 10}) {
		t.Errorf("block %v, %v", block, err)
	}
	ids := make([]int64, 2)
	if err := c.FillCounter(ctx, "orders", ids); err != nil || !slices.Equal(ids, []int64{11, 12}) {
		t.Errorf("IDs %v, %v", ids, err)
	}
	orders, err := c.Counter("orders", counter.Config{BlockSize: 5, Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer orders.Close()
	for want := int64(10_011); want < 10_100; want++ {
		if got, err := orders.Next(ctx); err != nil || got != want {
			t.Fatalf("got %d, %v; want %d", got, err, want)
		}
	}

	if err := c.FillCounter(ctx, "typo", ids); !errors.Is(err, counter.ErrNotFound) || ids[0] != 0 {
		t.Errorf("an unknown counter: %v, %v", ids, err)
	}
	// Without the check, an empty name would fetch Snowflake IDs.
	if err := c.FillCounter(ctx, "", ids); !errors.Is(err, counter.ErrInvalid) {
		t.Errorf("an empty name: %v", err)
	}
	for _, size := range []int64{0, -1, 1<<32 + 5} {
		if _, err := c.LeaseBlock(ctx, "orders", size); !errors.Is(err, counter.ErrInvalid) {
			t.Errorf("size %d: %v", size, err)
		}
	}
}

func TestCallsSpreadAndAvoidFailedServers(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	var clock idserver.Clock
	stepping := idserver.StartReady(t, st, server.Config{Generator: firn.Config{Now: clock.Now}})
	leaving, staying := idserver.StartReady(t, st, server.Config{}), idserver.StartReady(t, st, server.Config{})
	c := connect(t, patient, stepping.GRPC, leaving.GRPC, staying.GRPC, "127.0.0.1:"+idserver.HangUpPort(t))
	for _, s := range []*idserver.Server{stepping, leaving, staying} {
		awaitWorker(t, c, s)
	}

	stepping.StepBack(t, &clock, time.Hour)
	leaving.Drain()
	idserver.Eventually(t, "30 calls go to one server alone", func() bool {
		const refusals = `firn_server_errors_total{code="clock_behind"}`
		before, alone, worker := stepping.Metric(t, refusals), true, staying.Worker(t)
		for range 30 {
			alone = nextWorker(t, c) == worker && alone
		}
		return alone && stepping.Metric(t, refusals) == before
	})

	clock.Step(time.Hour)
	idserver.Eventually(t, "the server is back", func() bool { return stepping.Get(t, "/readyz").Status == 200 })
	awaitWorker(t, c, stepping)
}

func TestBatchShrinksForASlowLayout(t *testing.T) {
	t.Parallel()
	slow, err := firn.ParseLayout("time=41,worker=10,sequence=1,tick=2ms")
	if err != nil {
		t.Fatal(err)
	}
	s := idserver.StartReady(t, memstore.New(), server.Config{Generator: firn.Config{Layout: slow}})
	// The first batch would take ten seconds.
	if _, err := connect(t, client.Config{BatchSize: 10_000, Timeout: 9 * time.Second}, s.GRPC).Next(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestErrorGivesTheServersReason(t *testing.T) {
	t.Parallel()
	var clock idserver.Clock
	s := idserver.StartReady(t, memstore.New(), server.Config{Generator: firn.Config{Now: clock.Now}})
	s.StepBack(t, &clock, time.Hour)
	if err := connect(t, patient, s.GRPC).FillUUID4(t.Context(), make([]uuid.UUID, 1)); err != nil {
		t.Errorf("UUIDs need no worker, but: %v", err)
	}
	c := connect(t, client.Config{Timeout: 300 * time.Millisecond}, s.GRPC)
	idserver.Eventually(t, "the error names the clock", func() bool {
		_, err := c.Next(t.Context())
		if !errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), s.GRPC) {
			t.Fatalf("got %v", err)
		}
		return errors.Is(err, firn.ErrClockBehind)
	})
}

func TestDeadlineAndCloseEndAWait(t *testing.T) {
	t.Parallel()
	c := connect(t, client.Config{Timeout: time.Hour}, "127.0.0.1:"+idserver.HangUpPort(t))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := c.Fill(ctx, make([]firn.ID, 1)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("past the deadline: %v", err)
	}
	time.AfterFunc(50*time.Millisecond, func() { c.Close() })
	if _, err := c.Next(t.Context()); !errors.Is(err, firn.ErrClosed) {
		t.Errorf("closed while waiting: %v", err)
	}
}

func TestServersOfTwoNamespacesAreNeverMixed(t *testing.T) {
	t.Parallel()
	a := idserver.StartReady(t, memstore.New(), server.Config{Generator: firn.Config{WorkerRange: firn.Workers(1, 1)}})
	b := idserver.StartReady(t, memstore.New(), server.Config{Generator: firn.Config{WorkerRange: firn.Workers(2, 2)}})

	c, workers := connect(t, patient, a.GRPC, b.GRPC), map[int]bool{}
	idserver.Eventually(t, "the client notices", func() bool {
		ids := make([]firn.ID, 1)
		err := c.Fill(t.Context(), ids)
		if fields, _ := (firn.Layout{}).Decode(ids[0]); err == nil {
			workers[fields.Worker] = true
		}
		return errors.Is(err, client.ErrIdentityMismatch)
	})
	for range 4 {
		if _, err := c.Next(t.Context()); !errors.Is(err, client.ErrIdentityMismatch) || len(workers) != 1 {
			t.Errorf("afterwards: %v, with IDs of the workers %v", err, workers)
		}
	}

	pinned := patient
	pinned.Identity = strings.ToUpper(identity(t, b))
	c = connect(t, pinned, a.GRPC, b.GRPC)
	for before := a.Metric(t, "firn_ids_total"); a.Metric(t, "firn_ids_total") < before+2; {
		if got := nextWorker(t, c); got != 2 {
			t.Fatalf("with an identity set, got an ID of worker %d", got)
		}
	}
}

func identity(t *testing.T, s *idserver.Server) string {
	return s.Get(t, "/v1/ids").Header.Get("Firn-Namespace-Identity")
}

func TestDisjointRegionsShareIDsButNotCounters(t *testing.T) {
	t.Parallel()
	region := func(worker int, start int64) *idserver.Server {
		st := memstore.New()
		if _, err := counter.Create(t.Context(), st, "", "orders", start); err != nil {
			t.Fatal(err)
		}
		return idserver.StartReady(t, st, server.Config{Generator: firn.Config{WorkerRange: firn.Workers(worker, worker)}})
	}
	home, away := region(1, 1), region(2, 1_000_000)
	cfg := patient
	cfg.Identity = identity(t, home) + ", " + identity(t, away)
	c := connect(t, cfg, home.GRPC, away.GRPC)
	awaitWorker(t, c, home)
	awaitWorker(t, c, away)
	for range 4 {
		ids := make([]int64, 1)
		block, err := c.LeaseBlock(t.Context(), "orders", 1)
		if err = errors.Join(err, c.FillCounter(t.Context(), "orders", ids)); err != nil || max(block.First, ids[0]) >= 1_000_000 {
			t.Errorf("block %v, IDs %v, %v", block, ids, err)
		}
	}
	home.Drain()
	if err := home.Wait(); err != nil || nextWorker(t, c) != 2 {
		t.Errorf("no failover: %v", err)
	}
}

func TestTLSAndToken(t *testing.T) {
	t.Parallel()
	ca := idserver.NewCA(t)
	cfg := ca.ServerConfig(t)
	cfg.TokenFile = idserver.TokenFile(t)
	s := idserver.StartReady(t, memstore.New(), cfg)
	for _, name := range []string{"", "firn.test"} {
		nextWorker(t, connect(t, client.Config{Token: idserver.Token + "\r\n", TLS: &tls.Config{RootCAs: ca.Pool, ServerName: name}, Timeout: time.Minute}, s.GRPC))
	}

	_, err := connect(t, client.Config{Token: "hunter2", TLS: &tls.Config{RootCAs: ca.Pool}, Timeout: time.Hour}, s.GRPC).Next(t.Context())
	if status.Code(err) != codes.Unauthenticated || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("with a wrong token: %v", err)
	}
	c := connect(t, client.Config{TLS: &tls.Config{RootCAs: ca.Pool, ServerName: "other.test"}, Timeout: 300 * time.Millisecond}, s.GRPC)
	idserver.Eventually(t, "the error names the certificate", func() bool {
		_, err := c.Next(t.Context())
		return err != nil && strings.Contains(err.Error(), "not other.test")
	})
}

func TestANameIsLookedUpAgainAndOutlastsItsDNS(t *testing.T) {
	t.Parallel()
	s := idserver.StartReady(t, memstore.New(), server.Config{})
	_, port, _ := net.SplitHostPort(s.GRPC)
	var lookups atomic.Int32
	c, err := client.NewWithLookup([]string{"firn.test:" + port, "down.test:" + idserver.HangUpPort(t), "typo.test"}, patient,
		func(_ context.Context, host string) ([]string, error) {
			// The server that is down makes gRPC ask for lookups.
			if host == "down.test" || host == "firn.test" && lookups.Add(1) == 2 {
				return []string{"127.0.0.1"}, nil
			}
			return nil, errors.New("no such host")
		})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	nextWorker(t, c)
	idserver.Eventually(t, "later lookups have failed", func() bool { return lookups.Load() > 3 })
	nextWorker(t, c)
}

func TestBadInputIsAnError(t *testing.T) {
	for says, cfg := range map[string]client.Config{
		"BatchSize is -1":        {BatchSize: -1},
		"MaxBatchSize is 100001": {MaxBatchSize: 100_001},
		"above MaxBatchSize":     {BatchSize: 10, MaxBatchSize: 5},
		"MaxAge":                 {MaxAge: -1},
		"Timeout":                {Timeout: -1},
		"lists 0 identities":     {Identity: ","},
		"lists 65 identities":    {Identity: strings.Repeat("a,", 65)},
		"namespace":              {Namespace: "a/b"},
		"one word":               {Token: "a\nb"},
		"limit is 4096":          {Token: strings.Repeat("a", 4097)},
	} {
		if _, err := client.New([]string{"127.0.0.1"}, cfg); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	if _, err := client.NewWithOptions([]string{"127.0.0.1"}, client.Config{}, nil); err == nil {
		t.Error("a nil option passed")
	}
	var noContext context.Context
	for c, ctx := range map[*client.Client]context.Context{nil: t.Context(), {}: t.Context(), connect(t, patient, "127.0.0.1:"+idserver.HangUpPort(t)): noContext} {
		_, nextErr := c.Next(ctx)
		_, blockErr := c.LeaseBlock(ctx, "a", 1)
		if nextErr == nil || blockErr == nil || c.Fill(ctx, make([]firn.ID, 1)) == nil || c.Close() != nil {
			t.Errorf("a nil or zero input passed: %v, %v", nextErr, blockErr)
		}
	}
}
