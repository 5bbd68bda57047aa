//go:build unix

package clients_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/proc"
)

// A driver is a small program around one client. It reads lines of fields
// separated by tabs:
//
//	CALLERS  CALLS_BY_EACH  PAUSE_MS_BEFORE_EACH  OP  ARGS...
//
// For each call it prints "MS ok VALUE" or "MS CODE MESSAGE", and after the
// last an empty line. At the end of its input it returns without closing its
// client. The operations are:
//
//	open NAME=VALUE...   close
//	next [COUNTER]       buffered COUNTER      batch N [COUNTER]
//	uuid7 [N]            ulid [N]
//	formatted COUNTER N SCOPE DATE             (prints the numbers between bars)
//	time ID [FLOOR LAYOUT]...
//	encode KEYS PREFIX ID                      decode KEYS PREFIX TEXT
//	fake COUNTER START   fail [CODE]           (not Go, which has firntest)
//	warm N               sync N                (TypeScript)
//	fork os|libc OP ARGS...                    (Python, in a child)
type driver struct {
	*testing.T // of the step that is running
	name       string
	timeout    time.Duration
	ledger     *sync.Map

	in  io.WriteCloser
	out *bufio.Scanner
	// process is nil for the Go client, which runs in the test.
	process *proc.Process
}

// result is how one call ended.
type result struct {
	took       time.Duration
	code, text string
}

const (
	// patient is the deadline of calls that should succeed, and hasty of those that should run out of time.
	patient, hasty = 15 * time.Second, 2 * time.Second
	// slack is how far a busy machine may stretch a deadline.
	slack = 5 * time.Second
)

// drivers is the clients under test in one scenario.
type drivers struct {
	t   *testing.T
	all []*driver
}

// startDrivers starts a driver for each client, or for those named.
func startDrivers(t *testing.T, only ...string) drivers { return startDriversWith(t, only, nil) }

// startDriversWith adds to the environment of the drivers' processes.
func startDriversWith(t *testing.T, only, env []string) drivers {
	programs := map[string]func(*testing.T) *exec.Cmd{
		"typescript": func(t *testing.T) *exec.Cmd { return typescript.command(t, "build/test/driver.js") },
		"python":     func(t *testing.T) *exec.Cmd { return python.command(t, "driver.py") },
		"asyncio":    func(t *testing.T) *exec.Cmd { return python.command(t, "driver.py", "asyncio") },
		"java":       func(t *testing.T) *exec.Cmd { return java.command(t, "-XX:TieredStopAtLevel=1", "Driver") },
	}
	if len(only) == 0 {
		only = append([]string{"go"}, overHTTP...)
	}
	ds, ledger := drivers{t: t}, new(sync.Map)
	for _, name := range only {
		ds.all = append(ds.all, &driver{name: name, ledger: ledger})
	}
	ds.each("start", func(d *driver) {
		commands, in, err := os.Pipe()
		check(d, err)
		out, replies, err := os.Pipe()
		check(d, err)
		t.Cleanup(func() { in.Close(); out.Close() })
		if d.name == "go" {
			go driveGo(commands, replies)
		} else {
			defer commands.Close()
			defer replies.Close()
			cmd := programs[d.name](d.T)
			cmd.Env = append(os.Environ(), env...)
			cmd.Stdin, cmd.Stdout = commands, replies
			d.process, err = proc.Start(cmd, t.TempDir()+"/log")
			check(d, err)
			t.Cleanup(d.process.Kill)
		}
		d.in, d.out = in, bufio.NewScanner(out)
		d.out.Buffer(nil, 1<<24)
	})
	return ds
}

// overHTTP names every client but Go's.
var overHTTP = []string{"typescript", "python", "asyncio", "java"}

// each runs one step for all the clients at once. One that fails or is skipped sits out the later steps.
func (ds drivers) each(step string, f func(*driver)) {
	var wg sync.WaitGroup
	for _, d := range ds.all {
		if d.T == nil || !d.Failed() && !d.Skipped() {
			wg.Go(func() { ds.t.Run(d.name+" "+step, func(t *testing.T) { d.T = t; f(d) }) })
		}
	}
	wg.Wait()
}

// load is how a call is repeated.
type load struct {
	callers, each int
	pause         time.Duration
}

var once = load{callers: 1, each: 1}

// run makes calls, and fails the test if one outlives its deadline.
func (d *driver) run(l load, words ...string) (results []result) {
	d.Helper()
	fmt.Fprintf(d.in, "%d\t%d\t%d\t%s\n", l.callers, l.each, l.pause.Milliseconds(), strings.Join(words, "\t"))
	for d.out.Scan() && d.out.Text() != "" {
		fields := strings.SplitN(d.out.Text(), "\t", 3)
		ms, err := strconv.Atoi(fields[0])
		check(d, err)
		r := result{time.Duration(ms) * time.Millisecond, fields[1], fields[2]}
		if d.timeout > 0 && words[0] != "open" && r.took > d.timeout+slack {
			d.Fatalf("%q took %v, with a deadline of %v", words, r.took, d.timeout)
		}
		results = append(results, r)
	}
	if len(results) != l.callers*l.each {
		d.Fatalf("%q: %d results for %+v\n%s", words, len(results), l, d.process.LogTail())
	}
	return results
}

// expect makes calls that must all end with code.
func (d *driver) expect(code string, l load, words ...string) []result {
	d.Helper()
	results := d.run(l, words...)
	for _, r := range results {
		if r.code != code {
			d.Fatalf("%q ended after %v with %s (%.600s), want %s", words, r.took, r.code, r.text, code)
		}
	}
	return results
}

// value makes one call, which must succeed.
func (d *driver) value(words ...string) string {
	d.Helper()
	return d.expect("ok", once, words...)[0].text
}

// ids makes calls that must succeed, and whose IDs no client has had before.
func (d *driver) ids(l load, words ...string) (ids []int64) {
	d.Helper()
	for _, r := range d.expect("ok", l, words...) {
		for text := range strings.FieldsSeq(r.text) {
			id, err := strconv.ParseInt(text, 10, 64)
			check(d, err)
			if other, seen := d.ledger.LoadOrStore(id, d.name); seen {
				d.Fatalf("%s has had ID %d already", other, id)
			}
			ids = append(ids, id)
		}
	}
	return ids
}

// open makes a new client.
func (d *driver) open(timeout time.Duration, servers []*server, options ...string) {
	d.Helper()
	var addrs []string
	for _, s := range servers {
		if d.name == "go" {
			addrs = append(addrs, s.grpc)
		} else {
			addrs = append(addrs, s.url)
		}
	}
	d.timeout = timeout
	d.value(append([]string{"open", "servers=" + strings.Join(addrs, ","), fmt.Sprint("timeout=", timeout.Milliseconds())}, options...)...)
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
