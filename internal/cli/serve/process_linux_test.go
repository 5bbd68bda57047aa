package serve

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/internal/testkit/setup"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storeurl"
)

// This file is the set-up of the benchmarks, each of which puts one large load on a server.
// Run them with -benchtime 1x.

func noError[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// database is a PostgreSQL server that has the default namespace.
type database struct {
	*postgres.Server
	store store.Store
}

func startDatabase(b *testing.B, settings ...string) database {
	db := database{Server: postgres.New(b, settings...)}
	db.store = noError(storeurl.Open(b.Context(), db.URL()))
	b.Cleanup(func() { _ = db.store.Close() })
	setup.Namespaces(b, db.store, "default")
	return db
}

// distantURL leads to the database over a link whose round trip takes 5 ms.
func (db database) distantURL(b *testing.B) (string, *proxy.Proxy) {
	link := proxy.New(b, db.Addr())
	link.DelayReplies(5 * time.Millisecond)
	return postgres.URL(link.Addr(), "postgres"), link
}

// serverProcess is `firn serve` in a process of its own, so that its memory can be measured.
type serverProcess struct {
	*proc.Process
	http, resp string
}

func startServerProcess(b *testing.B, storeURL string, flags ...string) serverProcess {
	s := serverProcess{http: noError(proc.FreeAddr()), resp: noError(proc.FreeAddr())}
	args := append([]string{"--store", storeURL, "--http", s.http, "--resp", s.resp, "--grpc", "off"}, flags...)
	cmd := exec.Command(os.Args[0], args...)
	var log idserver.Log
	cmd.Env, cmd.Stderr = []string{childVariable + "=1"}, &log
	s.Process = noError(proc.Start(cmd, ""))
	b.Cleanup(s.Kill)
	idserver.Eventually(b, "the server is ready", func() bool { return strings.Contains(log.String(), "msg=ready") })
	return s
}

// get returns the body of a reply, or an error unless its status is 200.
func (s serverProcess) get(path string) (string, error) {
	request := noError(http.NewRequest(http.MethodGet, "http://"+s.http+path, nil))
	request.Header.Set("Authorization", "Bearer "+idserver.Token) // Only a server that has callers looks at it.
	reply, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", reply.Status, body)
	}
	return string(body), err
}

// dialRedis returns a connection that ends with the benchmark.
func (s serverProcess) dialRedis(b *testing.B) (io.Writer, *bufio.Reader) {
	conn := noError(net.Dial("tcp", s.resp))
	b.Cleanup(func() { _ = conn.Close() })
	return conn, bufio.NewReader(conn)
}

func (s serverProcess) peakMB(b *testing.B) float64 {
	status := noError(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid())))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		b.Fatal(err)
	}
	return kibibytes * 1024 / 1e6
}

// sideBySide runs tasks at once, and returns how long they took. None may fail.
func sideBySide(b *testing.B, tasks int, task func(i int) error) time.Duration {
	var all sync.WaitGroup
	var failed atomic.Int64
	began := time.Now()
	for i := range tasks {
		all.Go(func() {
			err := task(i)
			if err != nil && failed.Add(1) == 1 {
				b.Errorf("task %d: %v", i, err)
			}
		})
	}
	all.Wait()
	if failed.Load() > 0 {
		b.Fatalf("%d of %d tasks failed", failed.Load(), tasks)
	}
	return time.Since(began)
}
