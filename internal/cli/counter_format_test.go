package cli

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

func TestRecoverKnowsAFormattedCounterByItsName(t *testing.T) {
	sandbox(t)
	run(t, "", "counter create tickets --strict --format {scope}-{N}").ok()
	run(t, "", "gen --counter tickets --scope acme").prints("acme-1\n")
	run(t, "", "recover --store local: --highest-counter tickets=40").ok()
	run(t, "", "gen --counter tickets --scope acme").mentions("acme-41\n")
	run(t, "", "gen --counter tickets --scope lost").mentions("lost-41\n")
}

func TestFormattedCounters(t *testing.T) {
	sandbox(t)
	writeFile(t, "token", idserver.Token)
	const ops = `callers: [{name: ops, token_sha256: ["%x"], ` +
		`allow: [{namespace: default, actions: [issue, read, admin], counters: ["*"]}]}]`
	writeFile(t, "callers", fmt.Sprintf(ops, sha256.Sum256([]byte(idserver.Token))))
	s := idserver.StartReady(t, memstore.New(), server.Config{CallersFile: "callers"})

	for _, where := range []string{" --store local:", " --server-token-file token --server " + s.GRPC} {
		firn := func(line string) result { return run(t, "", line+where) }
		firn("counter create orders --format {scope}/{FY}/{N:3} --fiscal-start apr --zone Asia/Kolkata").
			mentions("format {scope}/{FY}/{N:3}", "zone Asia/Kolkata", "fiscal year from April")
		const acme = "gen --counter orders --scope Acme --date 2027-03-31"
		firn(acme + " -n 2").prints("Acme/2026/001\nAcme/2026/002\n")
		firn(acme+" -n 2500").mentions("Acme/2026/003\n", "Acme/2026/2502\n")
		firn("gen --counter orders --scope acme --date 2027-04-01").prints("acme/2027/001\n")
		firn("counter raise orders 812 --scope Old --date 2027-01-15").ok()
		firn("gen --counter orders --scope Old --date 2026-04-01").prints("Old/2026/812\n")
		firn("counter limit orders 200000").mentions("3 of 200,000 keys")

		firn("counter create tickets --strict --format T{N}").ok()
		firn("gen --counter tickets").prints("T1\n")
		firn("counter raise tickets 70").ok()
		firn("gen --counter tickets").prints("T70\n")

		firn("counter create plain").ok()
		for line, says := range map[string]string{
			"gen --counter orders":                   "needs a scope",
			"gen --counter plain --scope a":          "has no format",
			"gen --counter orders --date 31/03/2027": "YYYY-MM-DD",
			"gen --scope a":                          "without --counter",
			"counter raise plain 9 --scope a":        "has no format",
			"counter create a --format {scope}{N}":   "alike",
			"counter create a --zone UTC":            "without --format",
			"counter create a --fiscal-start 13":     "not a month",
		} {
			if r := firn(line); r.status == 0 || r.stdout != "" || !strings.Contains(r.stderr, says) {
				t.Errorf("firn %s: status %d, %q and %q; want %q", r.line, r.status, r.stdout, r.stderr, says)
			}
		}
	}
}
