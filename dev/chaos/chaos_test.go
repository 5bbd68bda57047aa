//go:build unix

package main

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/postgres"
)

func TestMain(m *testing.M) {
	runIfChild()
	os.Exit(m.Run())
}

func expect(t *testing.T, args string, status int, patterns ...string) {
	var stdout, stderr bytes.Buffer
	got := command(t.Context(), strings.Fields(args), &stdout, &stderr)
	t.Logf("chaos %s\n%s%s", args, &stderr, &stdout)
	if got != status {
		t.Errorf("exit status %d, want %d", got, status)
	}
	if kept := regexp.MustCompile(`logs are in (.*firn-chaos-\d+)\n`).FindStringSubmatch(stderr.String()); kept != nil && got == status {
		_ = os.RemoveAll(kept[1])
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(stdout.Bytes()) {
			t.Errorf("the report does not match %q", pattern)
		}
	}
}

// The runs mostly wait, so they all go at once.
func TestRuns(t *testing.T) {
	const short = "-seed 1 -duration 0 -rate 5000 "
	clean := []string{`IDs checked +[1-9]`, `duplicates +0\n`, `workers handed over +[1-9]`, `SIGSTOP past the lease +[1-9]`, `every lease revoked +1`}
	var all sync.WaitGroup
	for name, test := range map[string]func(*testing.T){
		// Five rounds and three meet every kind of fault.
		"etcd": func(t *testing.T) { expect(t, short+"-faults 25", 0, append(clean, `etcd quorum lost +1`)...) },
		"postgres": func(t *testing.T) {
			postgres.Need(t)
			expect(t, short+"-faults 15 -store postgres", 0, append(clean, `kill -9 of PostgreSQL +1`)...)
		},
		"planted duplicate": func(t *testing.T) {
			expect(t, short+"-plant", 1, `duplicates +1\n`, `\d+ is number 1 of library-1 and number \d+ of library-1`, `did not rise +1\n`)
		},
		"restore": func(t *testing.T) {
			expect(t, "-restore", 0,
				`new process +not detected: 1000 of 1000`, `is behind +not detected: [12]\d{3} of 2048`, `has renewed +not detected: [1-9]`,
				`new process +0 of 1000`, `is behind +issues nothing`)
		},
	} {
		all.Go(func() { t.Run(name, test) })
	}
	all.Wait()
}

func TestWrongCalls(t *testing.T) {
	for _, args := range []string{"-store redis", "-rate 0", "-faults -1", "-restore -store postgres", "etcd"} {
		if got := command(t.Context(), strings.Fields(args), io.Discard, io.Discard); got != 2 {
			t.Errorf("%s: exit status %d, want 2", args, got)
		}
	}
}

func TestRunsLoseNothing(t *testing.T) {
	for _, ids := range [][]firn.ID{nil, {7}, {1, 2, 3, 3, 4, 9, 8, 1 << 62}} {
		var got []firn.ID
		for r := range runsOf(ids) {
			r = parseRun([runLen]byte(r.append(nil)))
			for id := r.first; id <= r.last(); id++ {
				got = append(got, id)
			}
		}
		if !slices.Equal(got, ids) {
			t.Errorf("got %v, want %v", got, ids)
		}
	}
}
