package cli

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/store"
)

func snapshot(t *testing.T, dir string) string {
	t.Helper()
	content, err := os.ReadFile(dir + "/firn.db")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func put(t *testing.T, st store.Store, key, value string) {
	t.Helper()
	found, err := st.Get(t.Context(), store.GetRequest{Key: key})
	if err == nil {
		_, err = st.Swap(t.Context(), store.SwapRequest{Key: key, Version: found.Entry.Version, Value: []byte(value)})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestRecoverOneStore(t *testing.T) {
	onStore(t)
	run(t, "", "gen").ok()
	run(t, "", "counter create orders").ok()
	run(t, "", "counter create other").ok()
	backup := snapshot(t, "main")
	run(t, "", "counter raise orders 90000000").ok()
	used := mustID(t, run(t, "", "gen --counter orders").ok())
	writeFile(t, "main/firn.db", backup)

	const known = " --highest-counter Orders=90000000 --highest-counter orders=5 --longest-ttl 50ms"
	plan := run(t, "", "recover --dry-run"+known)
	plan.mentions("nothing is changed", "new claims wait until", "counter orders skips from 0 to 190000000")
	plan.fails(0, "firn recover --namespace default --highest-counter 'orders=90000000' --longest-ttl 50ms --highest-counter 'other=HIGHEST'")
	run(t, "", "recover"+known).fails(1, `such as "other"`).fails(1, "nothing was changed")
	run(t, "", "recover --guess --nothing-lost").fails(2, "either")
	run(t, "", "recover --highest-counter ordres=1"+known).fails(1, `"ordres"`)
	run(t, "", "recover --highest-id", tweet).fails(1, "check the ID")
	if snapshot(t, "main") != backup {
		t.Fatal("a plan or a refusal has changed the store")
	}
	for range 2 {
		run(t, "", "recover --guess --json"+known).mentions(`"claims_wait_until":"2`, `{"name":"orders","from":"`)
		next := mustID(t, run(t, "", "gen --counter orders").ok())
		if next <= used {
			t.Errorf("%v came after %v", next, used)
		}
		used = next
	}
}

func TestRecoverWithNoStepsSaysThatItIsDone(t *testing.T) {
	onStore(t)
	run(t, "", "gen").ok()
	run(t, "", "recover --nothing-lost").fails(0, "done, and no counter had to move")
}

func TestWhatRecoverCannotBringBack(t *testing.T) {
	onStore(t)
	run(t, "", "layout set tsid").ok()
	run(t, "", "recover --longest-ttl 50ms").fails(0, "`firn sql install` on each database").fails(0, "`firn workers reserve`")
	const row = "2024-03-01 09:30Z\n"
	run(t, row, "backfill").fails(1, "accept that with --after-break")
	time.Sleep(60 * time.Millisecond)
	mustID(t, run(t, row, "backfill --after-break").ok())
}

func TestRecoverGoesOnPastADamagedNamespace(t *testing.T) {
	onStore(t)
	put(t, openLocal(t, "main"), "broken/namespace", "not JSON")
	run(t, "", "namespace create sound").ok()
	run(t, "", "counter create orders --namespace sound").ok()
	run(t, "", "namespace list").mentions("broken  unreadable", "sound   active")
	run(t, "", "recover --highest-counter orders=5").fails(2, "--namespace")
	run(t, "", "recover --guess").fails(1, `namespace "broken"`).fails(1, "1 of 2 namespaces")
	run(t, "", "gen --counter orders --namespace sound").prints("1100001\n")

	t.Setenv("FIRN_NAMESPACE", "sound")
	run(t, "", "recover --dry-run").fails(0, "FIRN_NAMESPACE limits this")
}

func TestRecoverRefillsAWipedStore(t *testing.T) {
	onStore(t)
	t.Setenv("FIRN_WITNESS", "local:second")
	run(t, "", "counter create orders").ok()
	run(t, "", "witness require").ok()
	run(t, "", "gen --counter orders -n 2").prints("1\n2\n")
	if err := os.RemoveAll("main"); err != nil {
		t.Fatal(err)
	}
	if r := run(t, "", "doctor").fails(1, "1 problem"); !strings.Contains(r.stdout, "the store is empty") {
		t.Error(r.stdout)
	}
	r := run(t, "", "recover")
	if r.mentions("the store takes the place"); strings.Contains(r.stderr, "reservations") {
		t.Errorf("the witness has the reservations, yet: %s", r.stderr)
	}
	run(t, "", "gen --counter orders").prints("3\n")
	run(t, "", "doctor").ok()
}

func TestRecoverTickets(t *testing.T) {
	url := postgres.New(t).URL()
	sandbox(t)
	tickets := " --tickets " + url + "&table=a," + url + "&table=b"
	run(t, "", "recover --highest-id 5"+tickets).fails(1, "set up")
	run(t, "", "gen"+tickets).ok()
	run(t, "", "recover --highest-id 5000000 --dry-run"+tickets).mentions(" to 6100000\n")
	if id := mustID(t, run(t, "", "gen"+tickets).ok()); id > 100 {
		t.Errorf("a dry run led to ticket %v", id)
	}
	run(t, "", "recover --highest-id 5000000 --json"+tickets).mentions(`"to":"6100000"`)
	if id := mustID(t, run(t, "", "gen"+tickets).ok()); id <= 6100000 {
		t.Errorf("ticket %v came after the recovery", id)
	}
	if r := run(t, "", "doctor"+tickets); strings.Count(r.stdout, "issues above 61") != 2 {
		t.Error(r.stdout, r.stderr)
	}
}
