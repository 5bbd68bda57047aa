package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// build returns the firn command, built from this checkout.
func (b *bench) build(ctx context.Context) (string, error) {
	if b.program == "" {
		path := filepath.Join(b.scratch, "firn.exe") // Only Windows cares about the suffix.
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", path, "github.com/firnid/firn/cmd/firn").CombinedOutput(); err != nil {
			return "", fmt.Errorf("building firn: %w\n%s", err, out)
		}
		b.program = path
	}
	return b.program, nil
}

// job is a command to time.
type job struct {
	args []string
	exit int
	// check looks at the file that took its output.
	check func(output string) error
}

// cost is a job's median time and highest memory.
type cost struct{ nanos, bytes float64 }

// timeJobs runs the jobs in turn, round after round.
func (b *bench) timeJobs(ctx context.Context, rounds int, jobs ...job) ([]cost, error) {
	costs, nanos := make([]cost, len(jobs)), make([][]float64, len(jobs))
	for range rounds {
		for i, j := range jobs {
			c, err := b.timeJob(ctx, j)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", strings.Join(j.args, " "), err)
			}
			nanos[i] = append(nanos[i], c.nanos)
			costs[i] = cost{median(nanos[i]), max(costs[i].bytes, c.bytes)}
		}
	}
	return costs, nil
}

func (b *bench) timeJob(ctx context.Context, j job) (cost, error) {
	out, err := os.CreateTemp(b.scratch, "output")
	if err != nil {
		return cost{}, err
	}
	defer os.Remove(out.Name())
	defer out.Close()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, j.args[0], j.args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = out, &stderr, time.Second
	// No setting of the user's may point firn at a real store, and sort is fastest in the C locale.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FIRN_") }), "LC_ALL=C", "TMPDIR="+b.scratch)
	began := time.Now()
	err = cmd.Run()
	took := time.Since(began)
	if cmd.ProcessState == nil {
		return cost{}, err
	}
	if cmd.ProcessState.ExitCode() != j.exit {
		return cost{}, fmt.Errorf("%v, not exit status %d: %s", cmd.ProcessState, j.exit, &stderr)
	}
	return cost{float64(took), peakMemory(cmd.ProcessState)}, j.check(out.Name())
}

// holdsIDs checks that a file is as long as count lines of 18 digits or more.
func holdsIDs(count int64) func(string) error {
	return func(path string) error {
		info, err := os.Stat(path)
		if err == nil && info.Size() < 19*count {
			err = fmt.Errorf("it wrote only %d bytes for %d IDs", info.Size(), count)
		}
		return err
	}
}

func (b *bench) command(ctx context.Context) (string, error) {
	firn, err := b.build(ctx)
	if err != nil {
		return "", err
	}
	gen := func(count int64, more ...string) job {
		args := []string{firn, "gen", "--store", "local:" + filepath.Join(b.scratch, "store"), "-n", strconv.FormatInt(count, 10)}
		return job{args: append(args, more...), check: holdsIDs(count)}
	}
	one, err := b.timeJobs(ctx, 3*b.rounds, gen(1))
	if err != nil {
		return "", err
	}
	const first int64 = 1e17
	count := min(200_000*b.round.Milliseconds(), 100_000_000)
	seq := job{args: []string{"seq", strconv.FormatInt(first, 10), strconv.FormatInt(first+count-1, 10)}, check: holdsIDs(count)}
	many, err := b.timeJobs(ctx, b.rounds, gen(count, "--lanes", "16"), seq)
	if err != nil {
		return "", err
	}
	// One lane is capped, so its time needs no more than one round.
	capped, err := b.timeJobs(ctx, 1, gen(3*count))
	if err != nil {
		return "", err
	}
	growing, err := b.timeJobs(ctx, min(b.rounds, 5), gen(3*count, "--max-lanes", "16"))
	if err != nil {
		return "", err
	}
	return b.judge([]target{
		noLonger(fmt.Sprintf("`firn gen -n %d --max-lanes 16`", 3*count), growing[0].nanos, "one lane", capped[0].nanos, 1.0/8),
		{work: "`firn gen -n 1` on the local store", firn: duration(one[0].nanos), goal: "< 50 ms", met: one[0].nanos < 50e6},
		noLonger(fmt.Sprintf("`firn gen -n %d --lanes 16` to a file", count), many[0].nanos, "`seq`", many[1].nanos, 1),
	}), nil
}

// check races firn check against sort and uniq, for three rounds at most.
func (b *bench) check(ctx context.Context) (string, error) {
	firn, err := b.build(ctx)
	if err != nil {
		return "", err
	}
	input := filepath.Join(b.scratch, "ids")
	defer os.Remove(input)
	repeated, err := writeLog(ctx, input, b.checkIDs)
	if err != nil {
		return "", err
	}
	found := func(path string) error {
		output, err := os.ReadFile(path)
		if err == nil && !bytes.Contains(output, []byte(repeated)) {
			err = fmt.Errorf("it did not report the duplicate %s", repeated)
		}
		return err
	}
	c, err := b.timeJobs(ctx, min(b.rounds, 3),
		job{args: []string{firn, "check", input}, exit: 1, check: found},
		job{args: []string{"sh", "-c", `sort -n "$0" | uniq -d`, input}, check: found})
	if err != nil {
		return "", err
	}
	const peer = "`sort -n | uniq -d`: "
	ratio := c[1].nanos / c[0].nanos
	return b.judge([]target{
		{fmt.Sprintf("`firn check` on %d IDs", b.checkIDs), duration(c[0].nanos), peer + duration(c[1].nanos), times(ratio) + " the rate", "≥ 3×", ratio >= 3},
		{work: "Its peak memory", firn: size(c[0].bytes), peer: peer + size(c[1].bytes), goal: "< 512 MB", met: c[0].bytes < 512e6},
	}), nil
}

// writeLog writes count distinct IDs as a table's export might have them: from
// 100 workers, shuffled within runs of 100,000. Then it repeats the first.
func writeLog(ctx context.Context, path string, count int64) (repeated string, err error) {
	f, err := os.Create(path)
	if err != nil {
		return "", err
	}
	const run, workers, firstTick = 100_000, 100, 3e10
	w, random := bufio.NewWriterSize(f, 1<<20), rand.New(rand.NewPCG(1, 1))
	for start := int64(0); start < count && ctx.Err() == nil; start += run {
		for _, offset := range random.Perm(int(min(run, count-start))) {
			n := start + int64(offset)
			id := (firstTick+n/workers)<<22 | n%workers<<12 | random.Int64N(1024)
			line := append(strconv.AppendInt(w.AvailableBuffer(), id, 10), '\n')
			if repeated == "" {
				repeated = string(line[:len(line)-1])
			}
			_, _ = w.Write(line) // Flush reports the error.
		}
	}
	_, _ = w.WriteString(repeated + "\n")
	return repeated, errors.Join(ctx.Err(), w.Flush(), f.Close())
}
