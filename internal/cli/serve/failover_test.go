//go:build unix

package serve

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/setup"
	"github.com/firnid/firn/store/storeurl"
)

const childVariable = "SERVE_TEST_CHILD"

// TestMain lets the test binary be a server whose clock SIGUSR1 steps back.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	var clock idserver.Clock
	steps := make(chan os.Signal, 1)
	signal.Notify(steps, syscall.SIGUSR1)
	go func() {
		for range steps {
			clock.Step(-10 * time.Second)
		}
	}()
	if err := execute(context.Background(), os.Stderr, Options{Now: clock.Now}, os.Args[1:]...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type child struct {
	*proc.Process
	worker    int
	url, grpc string
	log       idserver.Log
}

func startChild(t *testing.T, storeURL string, worker int) *child {
	c := &child{worker: worker}
	// The client dials on after the child has ended, and must find no other server there.
	grpcAddr, err := proc.FreeAddr()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(os.Args[0], "--store", storeURL, "--worker-range", fmt.Sprint(worker), "--node", fmt.Sprint("node-", worker),
		"--http", "127.0.0.1:0", "--grpc", grpcAddr, "--log-format", "json")
	cmd.Env, cmd.Stderr = []string{childVariable + "=1"}, &c.log
	if c.Process, err = proc.Start(cmd, ""); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.Kill()
		if t.Failed() {
			t.Logf("log of worker %d:\n%s", worker, c.log.String())
		}
	})
	c.url, c.grpc = addresses(t, &c.log)
	c.url = "http://" + c.url
	return c
}

// load takes IDs through one client, singly and in batches, and checks each.
type load struct {
	mu       sync.Mutex
	seen     map[firn.ID]bool
	byWorker map[int]int
}

func (l *load) run(ctx context.Context, t *testing.T, c *client.Client, buffered bool) {
	ids := make([]firn.ID, 20)
	for ctx.Err() == nil && !t.Failed() {
		var err error
		if buffered {
			for i := 0; i < len(ids) && err == nil; i++ {
				ids[i], err = c.Next(t.Context())
			}
		} else {
			err = c.Fill(t.Context(), ids)
		}
		if err != nil {
			t.Errorf("the client saw an error: %v", err)
			return
		}
		l.mu.Lock()
		for _, id := range ids {
			if l.seen[id] {
				t.Errorf("the client saw %v twice", id)
			}
			fields, _ := firn.Layout{}.Decode(id)
			l.seen[id] = true
			l.byWorker[fields.Worker]++
		}
		l.mu.Unlock()
		time.Sleep(20 * time.Millisecond)
	}
}

// await waits until the client has had many more IDs from a server.
func (l *load) await(t *testing.T, from *child) {
	t.Helper()
	count := func() int {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.byWorker[from.worker]
	}
	want := count() + 1000
	idserver.Eventually(t, fmt.Sprint("IDs come from worker ", from.worker), func() bool { return count() >= want || t.Failed() })
}

func TestClientRidesOutAKillAClockStepAndADrain(t *testing.T) {
	need.Long(t)
	storeURL := etcd.New(t).URL()
	setup.NamespacesAt(t, storeURL, "default")
	killed, stepped, drained := startChild(t, storeURL, 1), startChild(t, storeURL, 2), startChild(t, storeURL, 3)
	c, err := client.New([]string{killed.grpc, stepped.grpc, drained.grpc}, client.Config{Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	l := &load{seen: map[firn.ID]bool{}, byWorker: map[int]int{}}
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for i := range 6 {
		callers.Go(func() { l.run(ctx, t, c, i%2 == 0) })
	}
	for _, server := range []*child{killed, stepped, drained} {
		l.await(t, server)
	}

	killed.Kill()
	l.await(t, stepped)

	steppedIsReady := func() bool {
		status, _ := get(t, stepped.url+"/readyz")
		return status == http.StatusOK
	}
	// Out of rotation, it gets no call to refuse.
	refusals := regexp.MustCompile(`firn_server_errors_total\{code="clock_behind"\} \d+`)
	idserver.Eventually(t, "the stepped server has left the rotation", func() bool {
		if steppedIsReady() { // at first, and again if a slow machine has let 10 s pass
			if err := stepped.Signal(syscall.SIGUSR1); err != nil {
				t.Fatal(err)
			}
			idserver.Eventually(t, "it is unready", func() bool { return !steppedIsReady() })
		}
		_, before := get(t, stepped.url+"/metrics")
		l.await(t, drained)
		_, after := get(t, stepped.url+"/metrics")
		return refusals.FindString(before) == refusals.FindString(after) && strings.Contains(after, `firn_stopped{cause="clock_behind"} 1`)
	})

	idserver.Eventually(t, "its clock has caught up", steppedIsReady)
	l.await(t, stepped)

	if err := drained.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := drained.Wait(); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}
	l.await(t, stepped)

	st, err := storeurl.Open(t.Context(), storeURL)
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	ns, err := firn.Inspect(t.Context(), st, "")
	if err != nil || len(ns.Workers) != 3 || ns.Workers[0].Released || ns.Workers[1].Released || !ns.Workers[2].Released {
		t.Errorf("only the drained server should have released its worker: %+v, %v", ns.Workers, err)
	}
}
