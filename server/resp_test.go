package server_test

import (
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

func dialTCP(t testing.TB, addr string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// converse sends lines as one pipeline, and returns the replies without their CRs.
func converse(t *testing.T, s *idserver.Server, lines ...string) string {
	t.Helper()
	return converseOn(t, dialTCP(t, s.RESP), lines...)
}

func converseOn(t *testing.T, conn net.Conn, lines ...string) string {
	t.Helper()
	defer conn.Close()
	go fmt.Fprintf(conn, "%s\r\nQUIT\r\n", strings.Join(lines, "\r\n"))
	replies, err := io.ReadAll(conn)
	if err != nil {
		t.Error(err)
	}
	return strings.TrimSuffix(strings.ReplaceAll(string(replies), "\r", ""), "+OK\n")
}

func TestRESPCommands(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	s := idserver.StartReady(t, st, server.Config{})
	createCounter(t, st, "last", math.MaxInt64-1)
	for i, c := range []struct{ send, want string }{
		{"INCR @|incr @|INCRBY @ 1|INCRBY @ 5|INCR @", `:1 :2 :3 :8 :9 `},
		{"INCRBY @ 10000|INCRBY @ 10001", `:10000 -NOPERM .*without credentials.*`},
		{"INCRBY @ 0|INCRBY @ -5|INCRBY @ x|INCR @", `(-REFUSED [^:]*\(bad_count\) ){3}:1 `},
		{"INCR @|SET @ 0|DECR @|DEL @|INCR @", `:1 (-REFUSED \w+ is refused[^:]*){3}:2 `},
		{"INCR absent|INCR absent|PING", `(-REFUSED .*\(unknown_counter\) ){2}\+PONG `},
		{"INCRBY last 5000", `-REFUSED .*\(counter_exhausted\) `},
		{"HGET @ a|INCR|SELECT 1||ECHO hi", `-REFUSED unknown command.*-REFUSED wrong number.*-REFUSED there is only.*\$2 hi `},
		{"CLIENT TRACKING on|COMMAND DOCS", `(-ERR unknown command[^-]*){2}`},
		{"FIRN.NEXT|FIRN.NEXT 2 uuid7|FIRN.NEXT ULID", `\*1 \$\d+ \d+ \*2 (\$36 \S+ ){2}\*1 \$26 \w+ `},
		{"FIRN.NEXT 10001|FIRN.NEXT 1 counter", `-REFUSED .*bad_count\) -REFUSED .*bad_request\) `},
		{"MULTI|INCR @|INCR @|EXEC", `\+OK \+QUEUED \+QUEUED \*2 :1 :2 `},
		{"MULTI|INCR @|DEL @|EXEC|INCR @", `\+OK \+QUEUED -REFUSED .*-EXECABORT .* :1 `},
		{"HELLO 4|HELLO 3|HELLO 2", `-NOPROTO .*%7 .*proto :3 .*\*14 .*proto :2 .*`},
		{"*2|$4|ECHO|$999999999|PING", `-REFUSED Protocol error[^+]*`},
		{"POST / HTTP/1.1|INCR @", `-REFUSED this port[^:]*`},
	} {
		name := fmt.Sprint("c", i)
		createCounter(t, st, name, 1)
		got := strings.ReplaceAll(converse(t, s, strings.Split(strings.ReplaceAll(c.send, "@", name), "|")...), "\n", " ")
		if !regexp.MustCompile("^" + c.want + "$").MatchString(got) {
			t.Errorf("%s: got %s", c.send, got)
		}
	}
}

func TestRESPPipelinesGetEachNumberOnce(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	createCounter(t, st, "orders", 1)
	s := idserver.StartReady(t, st, server.Config{MaxCount: 100})
	replies := make([]string, 4)
	var all sync.WaitGroup
	for i := range replies {
		conn := dialTCP(t, s.RESP)
		all.Go(func() {
			replies[i] = converseOn(t, conn, slices.Repeat([]string{"*2\r\n$4\r\nINCR\r\n$6\r\norders"}, 5000)...)
		})
	}
	all.Wait()
	numbers := strings.Fields(strings.Join(replies, ""))
	slices.Sort(numbers)
	if n := len(numbers); n != 20_000 || len(slices.Compact(numbers)) != n || numbers[0] != ":1" {
		t.Errorf("got %d replies, with repeats or errors", n)
	}
}

func TestABusyRESPConnectionEndsForItsAge(t *testing.T) {
	t.Parallel()
	conn := dialTCP(t, start(t, server.Config{MaxConnectionAge: 100 * time.Millisecond}).RESP)
	reply := make([]byte, len("+PONG\r\n"))
	for range 500 {
		fmt.Fprint(conn, "PING\r\n")
		if _, err := io.ReadFull(conn, reply); err != nil {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Error("the connection has lasted fifty times its maximum age")
}

func TestRESPNeedsAuth(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{TokenFile: idserver.TokenFile(t)})
	got := converse(t, s, "PING", "FIRN.NEXT", "HELLO 3", "INFO", "AUTH hunter2", "HELLO 3 AUTH default hunter2", "MULTI")
	if strings.Count(got, "-NOAUTH") != 5 || strings.Count(got, "-WRONGPASS") != 2 || strings.Contains(got+s.Log.String(), "hunter2") {
		t.Errorf("got %s", got)
	}
	wantText(t, converse(t, s, "HELLO 3 AUTH default "+idserver.Token, "FIRN.NEXT"), "%7", "*1\n")
}

func TestRedisClients(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, dir, want string, command ...string) {
		s, _ := startCompany(t, server.Config{})
		args := slices.Clone(command[1:])
		args[slices.Index(args, "URL")] = "redis://payments:" + tokenOf("shop") + "@" + s.RESP
		cmd := exec.CommandContext(t.Context(), command[0], args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != want {
			t.Errorf("got %v:\n%s\nwant:\n%s", err, out, want)
		}
	}
	t.Run("redis-cli", func(t *testing.T) {
		cli := need.Program(t, "redis-cli", "install redis-tools")
		run(t, "", "1\n2\n", cli, "--no-auth-warning", "-u", "URL", "-r", "2", "INCR", "orders")
		run(t, "", "10\n", cli, "--no-auth-warning", "-3", "-u", "URL", "INCRBY", "orders", "10")
	})
	t.Run("redis-py", func(t *testing.T) {
		for _, python := range []string{"python3", "/usr/bin/python3"} {
			if exec.Command(python, "-c", "import redis").Run() == nil {
				run(t, "testdata/redis", "True 1 11\n[12, 13]\n[14, 15]\n[26, 26] master\nREFUSED SET is\n", python, "client.py", "URL")
				return
			}
		}
		need.Missing(t, "redis-py", "install python3-redis")
	})
	t.Run("phpredis", func(t *testing.T) {
		const install = "install php-cli and php-redis"
		php := need.Program(t, "php", install)
		if exec.Command(php, "--ri", "redis").Run() != nil {
			need.Missing(t, "phpredis", install)
		}
		run(t, "testdata/redis", "1\nREFUSED\nREFUSED\n", php, "client.php", "URL")
	})
	t.Run("ioredis and node-redis", func(t *testing.T) {
		need.Long(t)
		const install = "install Node.js 20 or later"
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS("testdata/redis")); err != nil {
			t.Fatal(err)
		}
		npm := exec.CommandContext(t.Context(), need.Program(t, "npm", install),
			"ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--fetch-retries=0")
		npm.Dir = dir
		if out, err := npm.CombinedOutput(); err != nil {
			need.Missing(t, "ioredis", "npm ci failed:\n"+string(out))
		}
		run(t, dir, "1 11\n12 13\nstring string\nREFUSED DEL is ref\n14 15 16\n17 18 19\n", need.Program(t, "node", install), "clients.js", "URL")
	})
}

func TestLeafRoutes(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	createCounter(t, st, "order-service", 7)
	s := idserver.StartReady(t, st, server.Config{LeafRoutes: true})
	if got := s.Get(t, "/api/segment/get/order-service").Body; got != "7" {
		t.Errorf("got %q", got)
	}
	if _, err := strconv.ParseInt(s.Get(t, "/api/snowflake/get/any.key").Body, 10, 64); err != nil {
		t.Error(err)
	}
	wantHTTPError(t, s.Get(t, "/api/segment/get/typo"), 404, errcode.UnknownCounter, "typo")
	wantHTTPError(t, start(t, server.Config{}).Get(t, "/api/snowflake/get/a"), 404, errcode.NotFound, "")
}
