//go:build unix

package oldrelease_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/cli"
	"github.com/firnid/firn/internal/testkit/oldrelease"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storeurl"
)

// childVariable makes the test binary act as today's command.
const childVariable = "TEST_AS_FIRN"

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		os.Exit(cli.Main(os.Args[1:], cli.Options{}))
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// release is one version of the command, set up for one store.
type release struct {
	t              *testing.T
	program, store string
}

// releases returns an earlier release and today's, on a new local store.
func releases(t *testing.T, commit string) (old, today release) {
	t.Parallel()
	url := "local:" + t.TempDir()
	return release{t, oldrelease.Program(t, commit), url}, release{t, must(os.Executable()), url}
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
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(r.program), line, err, &stderr)
	}
	return string(out), err
}

func (r release) run(line string, words ...string) string {
	r.t.Helper()
	out, err := r.try(line)
	if err != nil {
		r.t.Fatal(err)
	}
	for _, word := range words {
		if !strings.Contains(out, word) {
			r.t.Errorf("firn %s does not say %q:\n%s", line, word, out)
		}
	}
	return out
}

func (r release) refused(line, words string) {
	r.t.Helper()
	if out, err := r.try(line); err == nil || !strings.Contains(err.Error(), words) {
		r.t.Errorf("firn %s gave %q and %v; want a refusal with %q", line, out, err, words)
	}
}

// gen returns one ID or number.
func (r release) gen(flags string) int64 {
	r.t.Helper()
	return must(strconv.ParseInt(strings.TrimSpace(r.run("gen "+flags)), 10, 64))
}

// serve starts a server, and returns its address.
func (r release) serve(flags string) (*proc.Process, string) {
	addr := must(proc.FreeAddr())
	p := must(proc.Start(r.command("serve --http off --grpc "+addr+" "+flags), filepath.Join(r.t.TempDir(), "log")))
	r.t.Cleanup(p.Kill)
	return p, addr
}

func eventually(t *testing.T, p *proc.Process, check func() error) {
	t.Helper()
	if err := p.WaitReady(func(context.Context) error { return check() }); err != nil {
		t.Fatal(err)
	}
}

func rising(t *testing.T, ids ...int64) {
	t.Helper()
	for i := 1; i < len(ids); i++ {
		if ids[i] <= ids[i-1] {
			t.Fatalf("%d came after %d", ids[i], ids[i-1])
		}
	}
}

// records returns all that a store holds of the default namespace.
func records(t *testing.T, url string) map[string]string {
	st := must(storeurl.Open(t.Context(), url))
	defer st.Close()
	values := map[string]string{}
	for _, prefix := range []string{"default/", "default/workers/", "default/counters/", "default/named/"} {
		for _, entry := range must(st.List(t.Context(), store.ListRequest{Prefix: prefix})).Entries {
			values[entry.Key] = string(entry.Value)
		}
	}
	return values
}

func put(t *testing.T, url, key, value string) {
	st := must(storeurl.Open(t.Context(), url))
	defer st.Close()
	found := must(st.Get(t.Context(), store.GetRequest{Key: key}))
	must(st.Swap(t.Context(), store.SwapRequest{Key: key, Version: found.Entry.Version, Value: []byte(value)}))
}

func wantUpgraded(t *testing.T, urls ...string) {
	t.Helper()
	for _, url := range urls {
		for key, value := range records(t, url) {
			if !strings.HasPrefix(value, `{"format":3,`) || strings.Contains(value, `"pending"`) {
				t.Errorf("%s is %s", key, value)
			}
		}
	}
}
