//go:build unix

package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/firnid/firn/internal/testkit/bucket"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/postgres"
)

const (
	// The runs wait for events and not for the clock, and no machine is too slow for this limit.
	scaledDown = " -ttl 2s -limit 1m -seed 1 -every 200ms -rate 1250 -duration 0"

	noDuplicate = `duplicates +0 IDs, 0 counter numbers\n`
	noFailure   = `failed +0 `
)

// runs has the longest first.
var runs = []struct {
	args   string
	status int
	// want is matched against all that the run prints.
	want []string
}{
	// Thirteen rounds meet every kind of fault.
	{"-faults 68", 0, []string{
		`workers handed over +[1-9]`, `SIGSTOP past the lease +[1-9]`, `cut from both members +1`, `etcd quorum lost +1`,
		`kill -9 of PostgreSQL +1`, `restored from a backup +3`, `live change of epoch +2`, `live change of floor +2`}},
	{"-drill long-outage -store postgres", 0, []string{noFailure}},
	{"-faults 26 -store postgres", 0, []string{`restored from a backup +1`, `live change of epoch +1`}},
	{"-drill layout", 0, []string{noFailure, `to default .* [1-9]\d* calls coasted`}},
	{"-drill move", 0, []string{noFailure}},
	{"-drill blue-green -store postgres", 0, []string{noFailure}},
	{"-drill failover", 0, nil},
	{"-drill failover -witness -other s3", 0, []string{noFailure}},
	{"-drill dump", 0, nil},
	{"-drill recovery", 0, nil},
	{"-drill disk -store postgres -other s3", 0, []string{noFailure}},
	{"-drill witness-outage -store postgres -other s3", 0, []string{noFailure}},
	{"-drill snapshot", 0, nil},
	{"-drill snapshot -witness", 0, []string{noFailure}},
	{"-drill outage", 0, []string{noFailure, `new pod +[1-9]\d* calls`}},
	{"-drill outage -store postgres -witness -other s3", 0, []string{noFailure, `new pod +[1-9]\d* calls`}},
	{"-drill grow -witness", 0, []string{noFailure, `workers in use +4, then 8`}},
	{"-drill rival", 0, []string{noFailure}},

	{"-drill outage -plant fence", 1, []string{`failed +[1-9]`, `calls failed, and at most 0% may`}},
	{"-drill grow -plant repeat", 1, []string{`duplicates +1 IDs, 1 counter numbers`, `came from pod-1 and from pod-1`, `did not rise +1\n`}},
	// So short a soak cannot show that memory is flat, only that a leak is found and that its load works.
	{"-soak -plant leak -duration 5s", 1, []string{noFailure, noDuplicate, `not flat: descriptors`}},
}

// The runs mostly wait, so several go at once.
func TestRuns(t *testing.T) {
	need.Long(t)
	postgres.Need(t)
	bucket.MinIO.Need(t)
	// Dozens of processes share few cores. Under the race detector they would starve their own stores.
	program := filepath.Join(t.TempDir(), "chaos")
	if _, err := need.Go(must(os.Getwd()), "build", "-o", program, "."); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOMAXPROCS", "1")

	var some errgroup.Group
	some.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, run := range runs {
		some.Go(func() error {
			t.Run(strings.TrimPrefix(run.args, "-"), func(t *testing.T) {
				if strings.HasPrefix(run.args, "-soak") && runtime.GOOS != "linux" {
					t.Skip("the soak reads the metrics that a process has on Linux")
				}
				want := run.want
				if run.status == 0 {
					want = append(want, noDuplicate, `checked +[1-9]\d* IDs, [1-9]`)
				}
				expect(t, program, scaledDown+" "+run.args, run.status, want)
			})
			return nil
		})
	}
	_ = some.Wait()
}

func expect(t *testing.T, program, args string, status int, patterns []string) {
	var out bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, strings.Fields(args)...)
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	got := cmd.ProcessState.ExitCode()
	t.Logf("chaos%s\n%s", args, &out)
	if got != status {
		t.Errorf("exit status %d, want %d", got, status)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(out.Bytes()) {
			t.Errorf("the report does not match %q", pattern)
		}
	}
	if kept := regexp.MustCompile(`logs are in (.*firn-chaos-\d+)\n`).FindSubmatch(out.Bytes()); kept != nil && !t.Failed() {
		_ = os.RemoveAll(string(kept[1]))
	}
}

func TestEveryDrillIsRun(t *testing.T) {
	var passing []string
	for _, run := range runs {
		if words := strings.Fields(run.args); words[0] == "-drill" && run.status == 0 {
			passing = append(passing, words[1])
		}
	}
	for _, d := range drills {
		if !slices.Contains(passing, d.name) {
			t.Errorf("no test runs the drill %s", d.name)
		}
	}
}

func TestWrongCalls(t *testing.T) {
	for _, args := range []string{
		"-store redis", "-store s3", "-other etcd", "-rate 0", "-faults -1", "etcd", "-drill flood", "-drill dump -store etcd", "-soak -drill dump",
		"-ttl 1s", "-ttl 2500ms", "-limit 0", "-every 0", "-plant weed",
	} {
		if got := command(t.Context(), strings.Fields(args), io.Discard, io.Discard); got != 2 {
			t.Errorf("%s: exit status %d, want 2", args, got)
		}
	}
}
