package cli

import (
	"encoding/json"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/report"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/localstore"
)

func openLocal(t *testing.T, dir string) store.Store {
	t.Helper()
	st, err := localstore.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	return st
}

// hold runs a generator until the test ends.
func hold(t *testing.T, st store.Store, config firn.Config) *firn.Generator {
	t.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	gen, err := firn.Open(t.Context(), st, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { gen.Close() })
	return gen
}

// objects demands a success, and returns the objects that --json printed.
func objects[T any](r result) (all []T) {
	r.t.Helper()
	for lines := json.NewDecoder(strings.NewReader(r.ok())); lines.More(); {
		var object T
		if err := lines.Decode(&object); err != nil {
			r.t.Fatal(err)
		}
		all = append(all, object)
	}
	return all
}

// onStore is sandbox with FIRN_STORE naming the directory "main".
func onStore(t *testing.T) {
	t.Helper()
	sandbox(t)
	t.Setenv("FIRN_STORE", "local:main")
}

func TestLiveChange(t *testing.T) {
	onStore(t)
	gen := hold(t, openLocal(t, "main"), firn.Config{Node: "pod-1"})
	next := func() string {
		ids := make([]firn.ID, 1)
		if err := fillThroughFence(t.Context(), gen, ids, time.Minute); err != nil {
			t.Fatal(err)
		}
		return ids[0].String()
	}
	before := next()
	run(t, "", "layout set wide").fails(1, "held")
	run(t, "", "layout set wide --live").fails(0, "cut-over at=2").mentions("era 1      default\n", "era 2      wide, after ")
	// The command has returned, so the very next ID is of the new era.
	run(t, "", "decode", before, next()).mentions("pod-1  default\n", "pod-1  wide\n")

	hold(t, openLocal(t, "main"), firn.Config{Node: "fussy", Layout: gen.Status().Layout, TTL: time.Hour})
	run(t, "", "layout set default --live").fails(1, `"fussy"`)
}

func TestErasInDecodeBoundsAndCheck(t *testing.T) {
	onStore(t)
	// The first era was last used three days before the change.
	var out strings.Builder
	if status := Main(strings.Fields("gen --node old --worker-range 5"), Options{
		Now: func() time.Time { return time.Now().AddDate(0, 0, -3) }, Stdout: &out, Stderr: t.Output(),
	}); status != 0 {
		t.Fatal(status)
	}
	old := strings.TrimSpace(out.String())
	made := objects[struct{ Time string }](run(t, "", "decode --json", old))[0].Time
	if shown := run(t, "", "layout show").ok(); strings.Contains(shown, "era") {
		t.Errorf("one era is listed:\n%s", shown)
	}
	run(t, "", "layout set tsid --json").mentions(`"eras":[{"layout":"default"},{"layout":"tsid","floor":"`)
	recent := strings.TrimSpace(run(t, "", "gen --node new --worker-range 5").ok())

	run(t, "", "decode --json", old, recent).mentions(`"time":"`+made+`","worker":5`, `"layout":"default","node":"old"`, `"layout":"tsid","node":"new"`)
	run(t, old+"\n"+recent, "check").mentions(made+" to ", "(layout default then tsid)")

	span := "bounds --json --from " + made + " --to " + time.Now().UTC().AddDate(0, 0, 2).Format(time.DateOnly)
	if whole := objects[boundsJSON](run(t, "", span))[0]; mustID(t, whole.Lowest) > mustID(t, old) || mustID(t, whole.Highest) < mustID(t, recent) {
		t.Errorf("%+v misses %s or %s", whole, old, recent)
	}
	days := objects[boundsJSON](run(t, "", span+" --every day"))
	for i, day := range days {
		if day.Below == "" || i > 0 && days[i-1].Below != day.Lowest {
			t.Errorf("the partitions do not join: %+v", days)
		}
	}

	// An audit needs no store, so only one that is typed can stop it.
	t.Setenv("FIRN_STORE", "local:missing")
	run(t, old, "check").fails(0, "does not use FIRN_STORE").mentions("duplicates  none")
}

func TestReservations(t *testing.T) {
	onStore(t)
	run(t, "", "layout set twitter --floor", tweet).ok()
	grant := objects[report.Reservation](run(t, "", "workers reserve 4-1022 --for old-fleet --json"))[0]
	run(t, "", "decode --json", grant.Lowest).mentions(`"worker":4,"sequence":0`)
	if mustID(t, grant.Lowest) <= mustID(t, tweet) {
		t.Errorf("the grantee starts at %s, under the floor", grant.Lowest)
	}
	run(t, "", "workers reserve 0-4 --for other").fails(1, `reserved for "old-fleet"`)
	run(t, "", "gen --worker-range 4-1022 --ttl 100ms").fails(1, "reserved")

	used := mustID(t, run(t, "", "gen --worker-range 1023").ok())
	if second := objects[report.Reservation](run(t, "", "workers reserve 1023 --for asia --json"))[0]; mustID(t, second.Lowest) <= used {
		t.Errorf("the grantee starts at %s, and %v was issued", second.Lowest, used)
	}
	run(t, "", "workers").mentions("1023    reserved", "reserved 4-1022 for old-fleet, after ")
	run(t, "", "workers --json").mentions(`{"workers":"1023","state":"reserved","grantee":"asia","above":"`)

	run(t, "", "workers unreserve 4-5").fails(1, "no reservation")
	last := decode.AppendTime(nil, time.Now())
	run(t, "", "workers unreserve 4-1022 --above", string(last)).mentions("unreserved", string(last))
	run(t, "", "workers unreserve 4-1022 --above", report.Time(time.Now().Add(time.Hour))).fails(1, "given back already")
	run(t, "", "gen --worker-range 4").ok()
}

func TestWitnessFromStartToDrop(t *testing.T) {
	onStore(t)
	const both = " --witness local:second"
	alone := hold(t, openLocal(t, "main"), firn.Config{Node: "alone", TTL: time.Hour})
	run(t, "", "counter create orders").ok()
	run(t, "", "witness require"+both).fails(1, `"alone"`)
	alone.Close()
	run(t, "", "witness require --json"+both).mentions(`"witness":"required"`)
	run(t, "", "gen").fails(1, "--witness")
	run(t, "", "gen --counter orders").fails(1, "--witness")
	run(t, "", "gen --counter orders -n 2"+both).prints("1\n2\n")

	// Dropping the first store is a move to the second.
	run(t, "", "witness drop"+both).fails(2, "URL is missing")
	run(t, "", "witness drop local:third"+both).fails(2, "neither the store")
	run(t, "", "witness drop local:main --force"+both).fails(1, "answers")
	before := snapshot(t, "main")
	run(t, "", "witness drop local:main --dry-run"+both).mentions("would drop  local:main", "would keep  local:second")
	if snapshot(t, "main") != before {
		t.Error("a dry run has changed the store")
	}
	run(t, "", "witness drop local:main"+both).mentions("dropped    local:main", "kept       local:second", "witness    none")
	run(t, "", "witness drop local:second"+both).fails(1, "the only one")
	run(t, "", "gen").fails(1, "has left this store")
	run(t, "", "gen --counter orders --store local:second").prints("3\n")

	// A store that has been dropped may still be named, while it can say so.
	run(t, "", "gen --counter orders"+both).mentions("4\n")
	run(t, "", "gen"+both).ok()
	run(t, "", "workers"+both).ok()
	run(t, "", "namespace list"+both).mentions("default  active")
	run(t, "", "recover --dry-run --guess"+both).mentions("counter orders skips")
	run(t, "", "doctor"+both).mentions("not a member of the namespace")
	writeFile(t, "main/firn.db", strings.Repeat("damaged ", 4096))
	run(t, "", "gen"+both).fails(1, "start without it")
}

func TestDropByForce(t *testing.T) {
	onStore(t)
	t.Setenv("FIRN_WITNESS", "local:second")
	run(t, "", "counter create orders").ok()
	run(t, "", "witness require").ok()
	if err := os.RemoveAll("second"); err != nil {
		t.Fatal(err)
	}
	writeFile(t, "second", "not a store")
	run(t, "", "gen --counter orders").fails(2, "--witness")
	run(t, "", "witness drop --force").mentions("witness     none", "dropped by force")
	t.Setenv("FIRN_WITNESS", "")
	run(t, "", "gen --counter orders").fails(1, "firn recover")
	run(t, "", "gen --counter orders --on-break ignore").mentions("1\n")
}

func TestNamespaceLife(t *testing.T) {
	onStore(t)
	run(t, "", "layout set wide --namespace orders").ok()
	run(t, "", "counter create a --namespace orders --must-exist").ok()
	run(t, "", "namespace create numbers").ok()
	run(t, "", "namespace retire Orders").mentions("state      retired")
	run(t, "", "namespace list").prints(`NAME     STATE    HELD  WITNESS  LAYOUT
numbers  active   0     none     default
orders   retired  0     none     wide
`)
	t.Setenv("FIRN_NAMESPACE", "orders")
	run(t, "", "gen").fails(1, "retired")
	run(t, "", "gen --counter a").fails(1, "retired")
	run(t, "", "namespace retire").fails(2, "NAME is missing")
	run(t, "", "namespace revive").ok()
	run(t, "", "namespace show --json").mentions(`{"namespace":"orders","state":"active"`, `"workers":4096,"held":0`)
	run(t, "", "gen --counter a").prints("1\n")
}

func TestCounterKindsAndRetirement(t *testing.T) {
	onStore(t)
	run(t, "", "counter create plain").prints("NAME   NEXT\nplain  1\n")
	run(t, "", "counter create Day:* --strict --max-keys 1 --start 100").ok()
	run(t, "", "gen -n 2 --counter day:2026.1").prints("100\n101\n")
	run(t, "", "gen --counter day:2026.2").fails(1, "all of its 1 keys")
	run(t, "", "counter retire day:*").ok()
	run(t, "", "gen --counter day:2026.1").fails(1, "retired")
	run(t, "", "counter list").prints(`NAME        NEXT  NOTES
day:*       100   family with 1 of 1 key, strict, retired
day:2026.1  102   strict, retired
plain       1     -
`)
	run(t, "", "counter revive day:* --json").prints(`{"name":"day:*","next":"100","strict":true,"keys":1,"max_keys":1}` + "\n")
	run(t, "", "counter show day:2026.1 --json").prints(`{"name":"day:2026.1","next":"102","strict":true}` + "\n")
	run(t, "", "counter show typo").fails(1, "no such counter")
}
