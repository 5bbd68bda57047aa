//go:build unix

package firstrelease_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/firnid/firn/internal/cli"
	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/firstrelease"
	"github.com/firnid/firn/internal/testkit/proc"
)

const (
	// childVariable makes the test binary act as today's command.
	childVariable = "TEST_AS_FIRN"
	batch         = 5000
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		os.Exit(cli.Main(os.Args[1:], cli.Options{}))
	}
	os.Exit(m.Run())
}

// release is one version of the command, set up for one store.
type release struct {
	t                    *testing.T
	name, program, store string
}

func (r release) command(line string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), r.program, strings.Fields(line)...)
	cmd.Env = []string{childVariable + "=1", "FIRN_STORE=" + r.store, "GOCOVERDIR=" + r.t.TempDir(), "GORACE=atexit_sleep_ms=0"}
	return cmd
}

func (r release) try(line string) (string, error) {
	cmd := r.command(line)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s firn %s: %w\n%s", r.name, line, err, &stderr)
	}
	return string(out), err
}

func (r release) run(line string) string {
	r.t.Helper()
	out, err := r.try(line)
	if err != nil {
		r.t.Error(err)
	}
	return out
}

// gen returns a batch of IDs.
func (r release) gen(flags string) (ids []int64) {
	r.t.Helper()
	for line := range strings.FieldsSeq(r.run(fmt.Sprint("gen -n ", batch, " ", flags))) {
		if id, err := strconv.ParseInt(line, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	if len(ids) != batch {
		r.t.Errorf("%s firn gen %s printed %d IDs, want %d", r.name, flags, len(ids), batch)
	}
	return ids
}

// serve returns a ready server, and the flag that makes gen call it.
func (r release) serve(flags string) (*proc.Process, string) {
	r.t.Helper()
	addr, err := proc.FreeAddr()
	if err != nil {
		r.t.Fatal(err)
	}
	p, err := proc.Start(r.command("serve --http off --grpc "+addr+" "+flags), filepath.Join(r.t.TempDir(), "log"))
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(p.Kill)
	if err := p.WaitReady(func(context.Context) error {
		_, err := r.try("gen --server " + addr)
		return err
	}); err != nil {
		r.t.Fatal(err)
	}
	return p, "--server " + addr
}

// rising demands that each ID is above the one before.
func rising(t *testing.T, batches ...[]int64) {
	t.Helper()
	ids := slices.Concat(batches...)
	for i := 1; i < len(ids); i++ {
		if ids[i] <= ids[i-1] {
			t.Fatalf("ID %d came after %d", ids[i], ids[i-1])
		}
	}
}

// mixed runs a scenario on each store, with each release as a and the other as b.
func mixed(t *testing.T, scenario func(t *testing.T, a, b release)) {
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	programs := map[string]string{"first": firstrelease.Program(t), "current": self}
	for _, kind := range []string{"local", "etcd"} {
		for a, b := range map[string]string{"first": "current", "current": "first"} {
			t.Run(kind+"/"+a+" then "+b, func(t *testing.T) {
				t.Parallel()
				store := "local:" + t.TempDir()
				if kind == "etcd" {
					store = etcd.New(t).URL()
				}
				scenario(t, release{t, a, programs[a], store}, release{t, b, programs[b], store})
			})
		}
	}
}

func TestOneAfterTheOther(t *testing.T) {
	mixed(t, func(t *testing.T, a, b release) {
		const oneWorker, counter = "--worker-range 7-7", "--counter invoices"
		ids := slices.Concat(a.gen(oneWorker), b.gen(oneWorker), a.gen(oneWorker))
		a.run("layout set wide")
		if shown := b.run("layout show"); !strings.Contains(shown, "wide") {
			t.Errorf("after a change to wide, %s shows:\n%s", b.name, shown)
		}
		rising(t, ids, b.gen(oneWorker), a.gen(oneWorker))

		a.run("counter create invoices")
		numbers := slices.Concat(b.gen(counter), a.gen(counter))
		b.run("counter raise invoices 1000000")
		rising(t, numbers, []int64{999999}, a.gen(counter), b.gen(counter))
	})
}

func TestTakeoverAfterACrash(t *testing.T) {
	mixed(t, func(t *testing.T, a, b release) {
		const oneWorker = "--worker-range 7-7 --ttl 5s"
		server, viaA := a.serve(oneWorker)
		before := a.gen(viaA)
		server.Kill()
		_, viaB := b.serve(oneWorker)
		rising(t, before, b.gen(viaB))
	})
}

func TestSideBySide(t *testing.T) {
	mixed(t, func(t *testing.T, a, b release) {
		// Two servers and two commands contend for four workers.
		const workers = "--worker-range 0-3 --ttl 5m"
		a.run("counter create invoices")
		serverA, viaA := a.serve(workers)
		serverB, viaB := b.serve(workers)
		together := func(sources ...string) []int64 {
			batches := make([][]int64, 2*len(sources))
			var running sync.WaitGroup
			for i, flags := range sources {
				running.Go(func() { batches[2*i] = a.gen(flags) })
				running.Go(func() { batches[2*i+1] = b.gen(flags) })
			}
			running.Wait()
			return slices.Sorted(slices.Values(slices.Concat(batches...)))
		}
		ids := together(workers, viaA, viaB)
		const counter = " --counter invoices"
		rising(t, together(counter, viaA+counter, viaB+counter))

		serverA.Stop(syscall.SIGTERM)
		if _, err := a.try("layout set wide"); err == nil || !strings.Contains(err.Error(), "held") {
			t.Errorf("a change of layout under the other release's server gave %v", err)
		}
		ids = append(ids, a.gen(viaB)...)
		slices.Sort(ids)
		serverB.Stop(syscall.SIGTERM)
		a.run("layout set wide")
		rising(t, ids, b.gen(""))
	})
}
