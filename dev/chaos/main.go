// Chaos runs real Firn processes on a real store, all on loopback, breaks
// them in rounds, and audits every ID that they hand out.
//
//	go -C dev run ./chaos -store etcd -duration 1m
//	go -C dev run ./chaos -store postgres -duration 1m
//	go -C dev run ./chaos -restore
//
// Every child process is this same program, which is how a server gets a
// clock that can step while the released binary has no such switch.
//
// The exit status is 1 if an ID repeats, a generator's IDs fall, a process
// ends by itself, or the fleet does not recover.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// options describe a run. It ends when duration, ids and faults are all reached.
type options struct {
	store    string
	duration time.Duration
	ids      int64
	faults   int
	rate     int
	seed     uint64
	plant    bool
	restore  bool
}

func main() {
	runIfChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A first signal ends the run early, with its audit; a second ends the program.
	context.AfterFunc(ctx, stop)
	os.Exit(command(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func command(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	o, err := parseOptions(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	dir, err := os.MkdirTemp("", "firn-chaos-")
	if err != nil {
		fmt.Fprintln(stderr, "chaos:", err)
		return 1
	}
	if o.restore {
		err = restoreExperiment(ctx, dir, stdout)
	} else {
		err = run(ctx, o, dir, stdout, stderr)
	}
	if err != nil {
		fmt.Fprintf(stderr, "chaos: FAILED: %v\nThe processes' logs are in %s\n", err, dir)
		return 1
	}
	_ = os.RemoveAll(dir)
	return 0
}

func parseOptions(args []string, stderr io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("chaos", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.store, "store", "etcd", "etcd (three members) or postgres")
	flags.DurationVar(&o.duration, "duration", time.Minute, "run for at least this long")
	flags.Int64Var(&o.ids, "ids", 0, "run until at least this many IDs are handed out; the audit needs about 3 bytes of TMPDIR for each")
	flags.IntVar(&o.faults, "faults", 0, "run until at least this many faults are applied")
	flags.IntVar(&o.rate, "rate", 2_000_000, "IDs a second that each library process asks for")
	flags.Uint64Var(&o.seed, "seed", rand.Uint64N(1e9), "chooses the faults, though not the processes' timing")
	flags.BoolVar(&o.plant, "plant", false, "make one process repeat one ID, to show that the run can fail")
	flags.BoolVar(&o.restore, "restore", false, "instead, restore etcd from an old snapshot, with and without the runbook")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.store != "etcd" && o.store != "postgres":
		err = fmt.Errorf("-store is etcd or postgres, not %q", o.store)
	case o.restore && o.store != "etcd":
		err = errors.New("-restore runs on etcd only")
	case o.rate < 1 || o.rate > 4_096_000:
		err = fmt.Errorf("-rate is from 1 to a worker's 4096000, not %d", o.rate)
	case o.duration < 0 || o.ids < 0 || o.faults < 0:
		err = errors.New("-duration, -ids and -faults cannot be negative")
	}
	if err != nil {
		fmt.Fprintln(stderr, "chaos:", err)
	}
	return o, err
}
