package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/doctor"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/store"
)

// finds demands a finding of doctor --json, a remedy for each, and the status that goes with them.
func (r result) finds(level doctor.Level, part string) result {
	r.t.Helper()
	found, status := false, 0
	for line := range strings.Lines(r.stdout) {
		var f doctor.Finding
		if err := json.Unmarshal([]byte(line), &f); err != nil || (f.Remedy == "") != (f.Level == doctor.OK) {
			r.t.Errorf("firn %s printed %s (%v)", r.line, line, err)
		}
		if found = found || f.Level == level && strings.Contains(f.Text, part); f.Level == doctor.Problem {
			status = 1
		}
	}
	if !found || r.status != status {
		r.t.Errorf("firn %s: status %d; want %s %q in\n%s%s", r.line, r.status, level, part, r.stdout, r.stderr)
	}
	return r
}

func TestDoctorOnPostgres(t *testing.T) {
	server := postgres.New(t, "fsync=off")
	sandbox(t)
	t.Setenv("FIRN_STORE", server.URL())
	run(t, "", "namespace create default").ok()
	run(t, "", "doctor --json").finds(doctor.Problem, "fsync is off").finds(doctor.Problem, "there is no witness").finds(doctor.OK, "within 2s of the store's")

	var out strings.Builder
	status := Main([]string{"doctor", "--json"}, Options{Now: func() time.Time { return time.Now().Add(-time.Hour) }, Stdout: &out, Stderr: t.Output()})
	result{t, "doctor", out.String(), "", status}.finds(doctor.Problem, "behind the store's")

	run(t, "", "counter create orders").fails(1, "--trust-store")
	run(t, "", "counter create orders --trust-store").ok()
	run(t, "", "counter create day:* --trust-store").ok()
	run(t, "", "counter create day:1").ok()
	run(t, "", "doctor --json").finds(doctor.Problem, "makes them repeat: day:*, orders")
	run(t, "", "doctor --json --trust-store").finds(doctor.Advice, "there is no witness").finds(doctor.Advice, "orders")

	const both = " --witness local:second"
	run(t, "", "gen"+both).fails(0, "protects nothing")
	run(t, "", "doctor --json"+both).finds(doctor.Problem, "protects nothing")
	run(t, "", "witness require"+both).ok()
	run(t, "", "counter create refunds"+both).ok()
	run(t, "", "doctor --json").finds(doctor.Problem, "requires its witness")
	run(t, "", "callers add shop --callers callers.yaml").ok()
	recommended := "doctor --json --on-outage coast --callers callers.yaml" + both
	run(t, "", recommended).finds(doctor.OK, "fsync is off").finds(doctor.OK, "coast").finds(doctor.OK, "is valid").ok()
	if r := run(t, "", "gen"+both); r.status != 0 || r.stderr != "" {
		t.Errorf("with a witness, gen ends with %d and says: %s", r.status, r.stderr)
	}

	server.Kill()
	down := run(t, "", recommended).finds(doctor.Problem, "cannot be read").finds(doctor.OK, "1,024 of 1,024")
	if strings.Count(down.stdout, `"problem"`) != 1 {
		t.Errorf("a store that is down is not the only problem:\n%s", down.stdout)
	}
}

func TestDoctorFindsTrouble(t *testing.T) {
	onStore(t)
	st := openLocal(t, "main")
	ending := "time=35,worker=1,sequence=12,epoch=" + time.Now().AddDate(-1, 0, 0).Format(time.DateOnly)
	run(t, "", "layout set", ending).ok()
	run(t, "", "workers reserve 0 --for other").ok()
	gen := hold(t, st, firn.Config{Node: "fast", TTL: time.Hour, Now: func() time.Time { return time.Now().Add(time.Hour) }})
	run(t, "", "counter create full --start 9223372036854775807").ok()
	run(t, "", "gen --counter full").ok()
	writeFile(t, "callers.yaml", "callers: 5")
	run(t, "", "doctor --json --callers callers.yaml").finds(doctor.Problem, "0 of 1 unreserved").finds(doctor.Problem, "ends at").
		finds(doctor.Problem, `worker 1 (node "fast")`).finds(doctor.Problem, "no numbers left").finds(doctor.Problem, "callers.yaml")
	gen.Close()

	// This is what interrupted commands and a restore leave behind.
	key := record.NamespaceKey("default")
	found, err := st.Get(t.Context(), store.GetRequest{Key: key})
	if err != nil {
		t.Fatal(err)
	}
	ns, err := record.DecodeNamespace(key, found.Entry.Value)
	if err != nil {
		t.Fatal(err)
	}
	ns.Pending = record.Change{Kind: record.Reserve, Reservation: record.Reservation{For: "late"}}
	put(t, st, key, string(ns.Encode()))
	run(t, "", "doctor --json").finds(doctor.Problem, `for "late" is unfinished`)
	ns.Pending, ns.Break = record.Change{Kind: record.StoppedLayout}, record.Break{At: 1, Until: 2, Cause: "it was restored"}
	put(t, st, key, string(ns.Encode()))
	before := snapshot(t, "main")
	run(t, "", "doctor --json").finds(doctor.Problem, "no generator can start").finds(doctor.Problem, "it was restored")
	if snapshot(t, "main") != before {
		t.Error("doctor has changed the store")
	}
	run(t, "", "recover --guess").ok()
	run(t, "", "doctor --json").finds(doctor.Advice, "new claims wait")
}
