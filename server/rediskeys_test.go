package server_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

func TestCodeThatWasWrittenForRedis(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	s := idserver.StartReady(t, st, server.Config{CounterReserve: time.Minute})
	define(t, st, "day:*", counter.Definition{Start: 1, Strict: true})
	define(t, st, "high:*", counter.Definition{Start: 500, Strict: true})
	define(t, st, "{shop}/a@b:*", counter.Definition{Start: 1})
	define(t, st, "app:plain", counter.Definition{Start: 1})
	const refused = `-REFUSED [^(]*\(\w+\) `
	for _, c := range []struct{ send, want string }{
		{"SETNX day:1 0|MULTI|INCR day:1|EXPIRE day:1 86400|EXEC|EXISTS day:1|GET day:1", `:1 \+OK \+QUEUED \+QUEUED \*2 :1 :1 :1 \$1 1 `},
		{"GET day:2|EXISTS day:2|TTL day:2|EXPIRE day:2 5|GET typo|EXISTS typo", `\$-1 :0 :-2 :0 \$-1 :0 `},
		{"SET day:3 41 EX 300 NX|GET day:3|INCR day:3|SET day:3 0 NX|SETNX day:3 900|INCR day:3", `\+OK \$2 41 :42 \$-1 :0 :43 `},
		{"MGET day:3 day:2 day:1|EXISTS day:3 day:2 day:1|TTL day:3", `\*3 \$2 43 \$-1 \$1 1 :2 :-1 `},
		{"HELLO 3|GET day:2", `%7 .* _ `},
		{"SETNX {shop}/a@b:2 1000|INCR {shop}/a@b:2", `:1 :1001 `},
		{"SETNX high:1 0|INCR high:1", `:1 :500 `},
		{"SETNX day:4 1000000|EXISTS day:4", `-NOPERM .* :0 `},
		{"SETNX typo 0|EXISTS typo", `-REFUSED .*\(unknown_counter\) :0 `},
		{"SETNX app:plain 70|INCR app:plain|EXPIRE app:plain 60|GET app:plain", `:0 :1 (` + refused + `){2}`},
		{"INCR {shop}/a@b:1|EXPIRE {shop}/a@b:1 60 NX|EXPIRE {shop}/a@b:1 60 GT", `:1 :1 :0 `},
		{"SET day:1 0|SET day:1 0 XX|SETNX day:5 x|EXPIRE day:1 0|EXPIREAT day:1 86400|GET day:*|GET day:1", `(` + refused + `){6}\$1 1 `},
		// What Spring's RedisAtomicLong sends for its constructor, incrementAndGet,
		// addAndGet, expire, expireAt, getExpire, persist and get.
		{"SETNX day:6 0|INCRBY day:6 1|INCRBY day:6 5|PEXPIRE day:6 9000|PEXPIREAT day:6 99999999999999|TTL day:6|PERSIST day:6|GET day:6", `:1 :1 :6 :1 :1 :-1 :0 \$1 6 `},
	} {
		got := strings.ReplaceAll(converse(t, s, strings.Split(c.send, "|")...), "\n", " ")
		if !regexp.MustCompile("^" + c.want + "$").MatchString(got) {
			t.Errorf("%s: got %s", c.send, got)
		}
	}
}

func TestOneSETNXWinsAmongServers(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	servers := []*idserver.Server{idserver.StartReady(t, st, server.Config{}), idserver.StartReady(t, st, server.Config{})}
	define(t, st, "day:*", counter.Definition{Start: 1, Strict: true})
	replies := make([]string, 8)
	var all sync.WaitGroup
	for i := range replies {
		conn := dialTCP(t, servers[i%2].RESP)
		all.Go(func() { replies[i] = converseOn(t, conn, "SETNX day:1 100", "INCR day:1") })
	}
	all.Wait()
	got := strings.Fields(strings.Join(replies, ""))
	slices.Sort(got)
	if want := ":0 :0 :0 :0 :0 :0 :0 :1 :101 :102 :103 :104 :105 :106 :107 :108"; strings.Join(got, " ") != want {
		t.Errorf("got %v", got)
	}
}

func TestSETNXCannotStartALostKeyAgain(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	define(t, st, "day:*", counter.Definition{Start: 1, Strict: true})
	knows, fresh := idserver.StartReady(t, st, server.Config{}), idserver.StartReady(t, st, server.Config{})
	wantText(t, converse(t, knows, "SETNX day:1 0", "INCRBY day:1 500", "SETNX day:2 0", "INCRBY day:2 500"), ":1\n:500\n:1\n:500\n")
	if family, err := counter.Inspect(t.Context(), st, "", "day:*"); family.Keys != 2 {
		t.Errorf("the family counts %d keys, %v", family.Keys, err)
	}
	for _, name := range []string{"day:1", "day:2"} {
		key, _ := record.CounterKey("default", name)
		st.Delete(key)
	}
	wantText(t, converse(t, knows, "INCR day:1"), "(store_set_back)")
	if got := converse(t, fresh, "SETNX day:2 0", "INCR day:2"); strings.Count(got, "(store_set_back)") != 2 {
		t.Errorf("before the recovery: %s", got)
	}
	recoverNamespace(t, st, firn.Recovery{HighestCounters: map[string]int64{"day:*": 500}})
	got := strings.Fields(converse(t, fresh, "SETNX day:2 0", "INCR day:2"))
	if n, _ := strconv.Atoi(got[len(got)-1][1:]); got[0] != ":1" || n <= 500 {
		t.Errorf("after the recovery: %s", got)
	}
}

func TestKeysNeedARight(t *testing.T) {
	t.Parallel()
	s, _ := startCompany(t, server.Config{})
	got := converse(t, s, "AUTH payments "+tokenOf("shop"), "EXISTS orders",
		"EXISTS refunds", "GET refunds", "TTL refunds", "SETNX refunds 1", "EXPIRE refunds 1")
	if !strings.HasPrefix(got, "+OK\n:1\n") || strings.Count(got, "-NOPERM") != 5 {
		t.Errorf("got %s", got)
	}
}

// writeThenRead sends all of a pipeline before it reads any reply.
func writeThenRead(t testing.TB, conn net.Conn, pipeline string) []string {
	t.Helper()
	_ = conn.SetDeadline(time.Now().Add(3 * time.Minute))
	if _, err := io.WriteString(conn, pipeline+"QUIT\r\n"); err != nil {
		t.Fatal(err)
	}
	replies, err := io.ReadAll(conn)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(replies), "\r\n"), "\r\n")
}

func TestAMillionINCRsWrittenBeforeAnyReplyIsRead(t *testing.T) {
	t.Parallel()
	pipelineAMillionINCRs(t)
}

func BenchmarkMillionINCRs(b *testing.B) {
	for b.Loop() {
		pipelineAMillionINCRs(b)
	}
}

func pipelineAMillionINCRs(t testing.TB) {
	ca, st := idserver.NewCA(t), memstore.New()
	s := idserver.StartReady(t, st, ca.ServerConfig(t))
	const first = 1_000_000_000_000_000_001
	createCounter(t, st, "orders", first)
	conn := tls.Client(dialTCP(t, s.RESP), &tls.Config{RootCAs: ca.Pool, ServerName: "firn.test"})
	replies := writeThenRead(t, conn, strings.Repeat("*2\r\n$4\r\nINCR\r\n$6\r\norders\r\n", 1_000_000))
	if len(replies) != 1_000_001 || !slices.IsSorted(replies[:1_000_000]) || replies[999_999] != fmt.Sprint(":", first+999_999) {
		t.Errorf("got %d replies, which end in %q", len(replies), replies[len(replies)-2:])
	}
}

func TestAPipelineOverTheLimitEndsInAnError(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("x", 8000)
	replies := writeThenRead(t, dialTCP(t, start(t, server.Config{}).RESP), strings.Repeat("ECHO "+text+"\r\n", 10_000))
	last := len(replies) - 1
	if last < 2*3000 || replies[last-1] != text || !strings.Contains(replies[last], "limit is 24 MiB") {
		t.Errorf("got %d lines, the last %.200q", len(replies), replies[last])
	}
}

func TestOpenTransactionsShareOneBudget(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	large := "MULTI\r\n" + strings.Repeat("ECHO "+strings.Repeat("x", 7000)+"\r\n", 18)
	var open []net.Conn
	fits := func() bool {
		conn := dialTCP(t, s.RESP)
		open = append(open, conn)
		fmt.Fprint(conn, large)
		replies, all := bufio.NewScanner(conn), ""
		for i := 0; i < 19 && replies.Scan(); i++ {
			all += replies.Text()
		}
		return !strings.Contains(all, "(overloaded)")
	}
	for range 200 {
		if !fits() {
			break
		}
	}
	if len(open) != 129 { // 16 MiB holds 128
		t.Errorf("transaction %d was the first that did not fit", len(open))
	}
	wantText(t, converseOn(t, open[len(open)-1], "EXEC", "MULTI", "PING", "EXEC"), "-EXECABORT", "*1\n+PONG")
	open[0].Close()
	idserver.Eventually(t, "a closed connection's share is free", fits)
}

func TestAQuietRedisConnectionHasNoDeadline(t *testing.T) {
	t.Parallel()
	s := idserver.StartReady(t, memstore.New(), server.Config{}, server.WithDefaultTimeouts(50*time.Millisecond))
	redis, http := dialTCP(t, s.RESP), dialTCP(t, strings.TrimPrefix(s.URL, "http://"))
	fmt.Fprint(http, "GET /healthz HTTP/1.1\r\nHost: firn\r\n\r\n")
	if _, err := io.ReadAll(http); err != nil { // the idle timeout ends it
		t.Fatal(err)
	}
	time.Sleep(200 * time.Millisecond)
	wantText(t, converseOn(t, redis, "PING"), "+PONG")
}

func TestARedisConnectionDoesNotOutliveItsAuthority(t *testing.T) {
	t.Parallel()
	ca := idserver.NewCA(t)
	cfg := ca.ServerConfig(t)
	cfg.ClientCAFile = newFile(t, ca.PEM)
	s := start(t, cfg)
	conn, err := tls.Dial("tcp", s.RESP, &tls.Config{RootCAs: ca.Pool, Certificates: []tls.Certificate{ca.Issue(t).TLS}})
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(conn, "PING\r\n")
	if reply, _ := bufio.NewReader(conn).ReadString('\n'); reply != "+PONG\r\n" {
		t.Fatalf("got %q", reply)
	}
	idserver.Replace(t, cfg.ClientCAFile, idserver.NewCA(t).PEM)
	s.AwaitLog(t, `what="client CA"`)
	wantText(t, converseOn(t, conn, "FIRN.NEXT"), "-NOAUTH")
}
