// Chaos runs real Firn processes on real stores, all on loopback, breaks them,
// and audits every ID that they hand out.
//
//	go -C dev run ./chaos -store etcd -duration 1m
//	go -C dev run ./chaos -drill outage -store postgres
//	go -C dev run ./chaos -soak -duration 30m
//
// Every child process is this same program, which is how
// a server gets a clock that can step while the released binary has no such switch.
//
// The exit status is 1 if an ID repeats, a generator's IDs fall, too many calls
// fail, a process ends by itself, or the run misses an aim of its own.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/firnid/firn/internal/testkit/etcd"
)

// options describe a run.
type options struct {
	drill, plant        string
	store, other        string
	soak, witness, keep bool
	ttl, limit, every   time.Duration

	// The storm ends when duration, leastIDs and faults are all reached.
	duration time.Duration
	leastIDs int64
	faults   int
	rate     int
	seed     uint64
	spare    bool
}

// A plant is a flaw that shows that a run can fail.
const (
	plantRepeat = "repeat"
	plantFence  = "fence"
	plantLeak   = "leak"
)

func main() {
	runIfChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A first signal ends the run early, with its audit; a second ends the program.
	context.AfterFunc(ctx, stop)
	os.Exit(command(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func command(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	o, steps, err := parseOptions(args, stderr)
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
	r := newRig(ctx, o, dir, stderr)
	err = attempt(func() { steps(r) })
	err = cmp.Or(context.Cause(r.ctx), err)
	r.note("time", "%v, with a TTL of %v", time.Since(r.began).Round(time.Second), o.ttl)
	r.close()
	if err = errors.Join(err, r.report(stdout)); err != nil {
		fmt.Fprintf(stderr, "chaos: FAILED: %v\nThe processes' logs are in %s\n", err, dir)
		return 1
	}
	if o.keep {
		fmt.Fprintln(stderr, "The processes' logs are in", dir)
	} else {
		_ = os.RemoveAll(dir)
	}
	return 0
}

func parseOptions(args []string, stderr io.Writer) (o options, steps func(*rig), err error) {
	flags := flag.NewFlagSet("chaos", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.drill, "drill", "", "run one drill in place of the storm of faults:"+describeDrills())
	flags.BoolVar(&o.soak, "soak", false, "in place of the storm, keep a server under mixed load for -duration, and see that it does not grow")
	flags.StringVar(&o.store, "store", "", "etcd, postgres or, in a drill, s3 (default etcd, or the one that the drill needs)")
	flags.StringVar(&o.other, "other", "", "the kind of any witness or second store (default etcd beside postgres, else postgres)")
	flags.BoolVar(&o.witness, "witness", false, "give a drill's processes a witness; the storm always has one")
	flags.DurationVar(&o.ttl, "ttl", 0, "the processes' TTL, by which drills and faults scale (default 2s in the storm, else 30s)")
	flags.DurationVar(&o.limit, "limit", time.Second, "how long a call may take, and how long IDs may lag after a renewal")
	flags.DurationVar(&o.every, "every", 40*time.Millisecond, "how often each client and process makes each kind of call")
	flags.StringVar(&o.plant, "plant", "", "show that a run can fail: repeat (an ID and a number), fence (in an outage) or leak (in the soak)")
	flags.BoolVar(&o.keep, "keep", false, "keep the processes' logs even if the run passes")
	flags.DurationVar(&o.duration, "duration", time.Minute, "storm and soak: run for at least this long")
	flags.Int64Var(&o.leastIDs, "ids", 0, "storm: run until at least this many IDs are handed out")
	flags.IntVar(&o.faults, "faults", 0, "storm: run until at least this many faults are applied")
	flags.IntVar(&o.rate, "rate", 2_000_000, "storm: IDs a second that each pod asks for")
	flags.Uint64Var(&o.seed, "seed", rand.Uint64N(1e9), "storm: chooses the faults, though not the processes' timing")
	flags.BoolVar(&o.spare, "spare", false, "storm: in each round, spare one issuing server every fault but those of the stores and its way to them")
	if err := flags.Parse(args); err != nil {
		return o, nil, err
	}
	d, ttl := drill{steps: storm}, etcd.MinTTL
	if o.soak {
		d, ttl = drill{steps: soak}, 30*time.Second
	} else if o.drill != "" {
		d, ttl = findDrill(o.drill), 30*time.Second
	}
	o.store, o.ttl = cmp.Or(o.store, d.store, etcdKind), cmp.Or(o.ttl, ttl)
	if o.store == postgresKind {
		o.other = cmp.Or(o.other, etcdKind)
	}
	o.other = cmp.Or(o.other, postgresKind)
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.soak && o.drill != "":
		err = errors.New("choose -soak or -drill")
	case d.steps == nil:
		err = fmt.Errorf("there is no drill %q; these are the drills:%s", o.drill, describeDrills())
	case !slices.Contains(kinds, o.store) || !slices.Contains(kinds, o.other) || o.store == o.other:
		err = fmt.Errorf("-store and -other are two of etcd, postgres and s3, not %q and %q", o.store, o.other)
	case o.drill == "" && (o.store == bucketKind || o.other == bucketKind):
		err = errors.New("only a drill can use s3")
	case d.store != "" && o.store != d.store:
		err = fmt.Errorf("the drill %s runs on %s only", d.name, d.store)
	case !slices.Contains([]string{"", plantRepeat, plantFence, plantLeak}, o.plant):
		err = fmt.Errorf("-plant is repeat, fence or leak, not %q", o.plant)
	case o.ttl < etcd.MinTTL || o.ttl > 10*time.Minute || o.ttl%time.Second != 0:
		err = fmt.Errorf("-ttl is whole seconds from %v to 10m, not %v", etcd.MinTTL, o.ttl)
	case o.limit < time.Millisecond || o.limit > time.Hour:
		err = fmt.Errorf("-limit is from 1ms to 1h, not %v", o.limit)
	case o.every < 20*time.Millisecond || o.every > time.Second:
		err = fmt.Errorf("-every is from 20ms to 1s, not %v", o.every)
	case o.rate < 1 || o.rate > 4_096_000:
		err = fmt.Errorf("-rate is from 1 to a worker's 4096000, not %d", o.rate)
	case o.duration < 0 || o.leastIDs < 0 || o.faults < 0:
		err = errors.New("-duration, -ids and -faults cannot be negative")
	}
	if err != nil {
		fmt.Fprintln(stderr, "chaos:", err)
	}
	return o, d.steps, err
}
