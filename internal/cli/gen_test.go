package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
	"github.com/firnid/firn/store/storeurl"
)

func TestGenKinds(t *testing.T) {
	sandbox(t)
	if r := run(t, "", "gen"); strings.Count(r.ok(), "\n") != 1 || !strings.Contains(r.stderr, "created") {
		t.Errorf("the first gen printed %q and %q", r.stdout, r.stderr)
	}
	const count = 2*batchLen + 1
	for _, kind := range kinds {
		r := run(t, "", fmt.Sprint("gen -n ", count, " --kind ", strings.ToUpper(kind)))
		lines := strings.Fields(r.ok())
		for _, line := range lines {
			if id, err := decode.Parse([]byte(line)); err != nil || id.Kind() != kind || id.String() != line {
				t.Fatalf("--kind %s printed %q", kind, line)
			}
		}
		if kind == kindUUID4 {
			slices.Sort(lines)
		}
		if !slices.IsSorted(lines) || len(slices.Compact(lines)) != count || r.stderr != "" {
			t.Errorf("--kind %s: want %d rising IDs and no message; got %q", kind, count, r.stderr)
		}
	}
}

func TestGenKeepsItsShortLeaseWithAWitness(t *testing.T) {
	if got := defaultGenTTL(firn.WithWitness(memstore.New(), memstore.New())); got != 5*time.Second {
		t.Errorf("the TTL is %v, want 5s", got)
	}
}

func TestCounters(t *testing.T) {
	sandbox(t)
	run(t, "", "counter create Invoices --start 9998").prints("NAME      NEXT\ninvoices  9998\n")
	run(t, "", "counter create invoices").fails(1, "invoices")
	run(t, "", "gen --counter invoices -n 3").prints("9998\n9999\n10000\n")
	run(t, "", "gen --counter invoices -n 5000").mentions("10001\n", "\n15000\n")
	run(t, "", "counter list --json").prints(`{"name":"invoices","next":"15001"}` + "\n")
	run(t, "", "counter raise invoices 5").fails(1, "never lowered")
	run(t, "", "counter raise invoices 9223372036854775800").fails(0, "finish the blocks")
	run(t, "", "gen --counter invoices").prints("9223372036854775800\n")
	run(t, "", "gen --counter invoices -n 100").fails(1, "invoices")
}

func TestGenInANamespaceOfTheService(t *testing.T) {
	dir := sandbox(t)
	direct := " --namespace pay --store local:store"
	run(t, "", "namespace create default --store local:store").ok()
	run(t, "", "namespace create --layout js53"+direct).ok()
	run(t, "", "counter create invoices --strict"+direct).ok()
	writeFile(t, "token", idserver.Token)
	writeFile(t, "callers", fmt.Sprintf(`callers: [{name: till, token_sha256: ["%x"], allow: [{namespace: pay, actions: [issue], counters: ["*"]}]}]`,
		sha256.Sum256([]byte(idserver.Token))))
	st, err := storeurl.Open(t.Context(), "local:"+dir+"/store")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	s := idserver.StartReady(t, st, server.Config{CallersFile: "callers"})
	via := " --server-token-file token --server " + s.GRPC

	run(t, "", "gen --namespace Pay"+via).ok()
	run(t, "", "gen --namespace pay --kind ulid"+via).ok()
	run(t, "", "gen --namespace pay --counter invoices -n 3"+via).prints("1\n2\n3\n")
	run(t, "", "gen --namespace pay --counter invoices -n 5000"+via).mentions("4\n5\n", "\n5003\n")
	t.Setenv("FIRN_SERVER", s.GRPC)
	run(t, "", "gen --namespace pay --counter invoices --server-token-file token").prints("5004\n")
	run(t, "", "gen --counter invoices"+direct).prints("5005\n")
	t.Setenv("FIRN_NAMESPACE", "pay")
	run(t, "", "gen"+via).fails(1, "lacks the right issue")
}

func TestTickets(t *testing.T) {
	url := postgres.New(t).URL()
	sandbox(t)
	run(t, "", "gen -n 3 --ticket-floor 100 --tickets", url).mentions("101\n102\n103\n")
	run(t, "", "gen --tickets", url).prints("104\n")
}

func TestDecimalLines(t *testing.T) {
	ids := []int64{0, 1, 9999, 10000, 10001, 19999, 20000, 5, 10000, math.MaxInt64, math.MaxInt64 - 1, math.MinInt64, 1e18 - 1, 1e18}
	random := rand.New(rand.NewPCG(7, 8))
	for range 2000 {
		id := random.Int64() >> random.IntN(63)
		ids = append(ids, id, id+random.Int64N(3), id-random.Int64N(20000))
	}
	want := []byte("kept\n")
	for _, id := range ids {
		want = fmt.Appendln(want, id)
	}
	if got := appendDecimalLines([]byte("kept\n"), ids); string(got) != string(want) {
		t.Error("the lines differ from fmt's")
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left on device") }

func TestFailedOutputFailsTheCommand(t *testing.T) {
	sandbox(t)
	for _, line := range []string{"gen", "gen --kind ulid", "decode 1", "check", "workers", "workers --json", "layout show", "public keygen"} {
		var stderr strings.Builder
		status := Main(strings.Fields(line), Options{Stdin: strings.NewReader("1\n"), Stdout: fullDisk{}, Stderr: &stderr})
		if status != 1 || !strings.Contains(stderr.String(), "no space") {
			t.Errorf("firn %s: status %d and %q", line, status, &stderr)
		}
	}
	run(t, "", "workers").mentions("0 of 1,024 workers held")
}

func TestProgressOnATerminal(t *testing.T) {
	sandbox(t)
	for line, want := range map[string]string{"gen --kind ulid -n 8192": "\rwrote 4,096 of 8,192 IDs (50%)", "check": "\rread 16,384 IDs"} {
		var stdout, stderr strings.Builder
		a := newApp(Options{Stdin: strings.NewReader(strings.Repeat("1\n", 20000)), Stdout: &stdout, Stderr: &stderr})
		a.console.terminal, a.console.due = true, time.Time{}
		root := a.rootCommand()
		root.SetArgs(strings.Fields(line))
		_ = root.Execute() // check finds its duplicates
		a.console.say("done")
		if got := stderr.String(); !strings.HasPrefix(got, want) || !strings.HasSuffix(got, " \rfirn: done\n") {
			t.Errorf("firn %s showed %q", line, got)
		}
	}
}
