// Command bench measures Firn beside its peers, interleaved in one run, and
// prints medians and ratios as Markdown. Run it from the repository's root, on
// a quiet machine:
//
//	go -C dev run ./bench                   # about six minutes
//	go -C dev run ./bench -only kinds,text  # some sections
//	go -C dev run ./bench -write ../docs    # also rewrite docs/performance.md and its charts
//
// A missed target is listed after the tables, and does not change the exit status.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/firnid/firn/dev/bench/internal/chart"
	"github.com/firnid/firn/dev/bench/internal/page"
	"github.com/firnid/firn/dev/bench/internal/service"
)

// section is one table of the report, and one marked block of the page.
type section struct {
	name, title string
	run         func(*bench, context.Context) (string, error)
	// optional sections run only when named.
	optional bool
}

var sections = []section{
	{name: "generator", title: "The generator", run: (*bench).generator},
	{name: "kinds", title: "UUIDs, ULIDs and counters", run: (*bench).kinds},
	{name: "text", title: "Formatting and parsing", run: (*bench).text},
	{name: "command", title: "The command", run: (*bench).command},
	{name: "service", title: "The service", run: (*bench).service},
	{name: "redis", title: "The Redis protocol, and rights", run: (*bench).redis},
	{name: "schemes", title: "Every scheme", run: (*bench).schemes},
	{name: "check", title: "Finding duplicates", run: (*bench).check, optional: true},
}

// bench is the settings and state of one run.
type bench struct {
	sections []section
	rounds   int
	round    time.Duration
	checkIDs int64
	// docs is the directory to rewrite, or "".
	docs string

	scratch string
	// program is the firn command, once it has been built.
	program string
	// served is the service's figures, once they have been taken.
	served *service.Results
	// targets counts the rows judged so far, and missed describes those that fell short.
	targets int
	missed  []string
}

func main() {
	service.Child()
	b, err := parse(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = b.run(ctx, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// parse reports its own errors to stderr, as package flag does.
func parse(args []string, stderr io.Writer) (*bench, error) {
	b := &bench{sections: slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return s.optional })}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Func("only", "run these `sections`: all, or some of "+sectionNames()+" (default: all but check)", b.choose)
	flags.IntVar(&b.rounds, "rounds", 15, "how many turns each contender gets")
	flags.DurationVar(&b.round, "round", 100*time.Millisecond, "the length of a turn")
	flags.Int64Var(&b.checkIDs, "check-ids", 100_000_000, "how many IDs the check section uses; each needs about 50 bytes of temporary disk")
	flags.StringVar(&b.docs, "write", "", "rewrite the tables of performance.md, and the charts, in this `directory`")
	err := flags.Parse(args)
	switch {
	case err != nil:
		return nil, err
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; choose sections with -only", flags.Arg(0))
	case b.rounds < 1 || b.rounds > 1000:
		err = fmt.Errorf("-rounds is from 1 to 1000, not %d", b.rounds)
	case b.round < time.Millisecond || b.round > 10*time.Second:
		err = fmt.Errorf("-round is from 1ms to 10s, not %v", b.round)
	case b.checkIDs < 1 || b.checkIDs > 2e9:
		err = fmt.Errorf("-check-ids is from 1 to 2000000000, not %d", b.checkIDs)
	default:
		return b, nil
	}
	fmt.Fprintln(stderr, err)
	return nil, err
}

func sectionNames() string {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	return strings.Join(names, ",")
}

func (b *bench) choose(list string) error {
	b.sections = nil
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		name = strings.TrimSpace(name)
		switch i := slices.IndexFunc(sections, func(s section) bool { return s.name == name }); {
		case name == "all":
			b.sections = append(b.sections, sections...)
		case i < 0:
			return fmt.Errorf("there is no section %q; choose from %s", name, sectionNames())
		default:
			b.sections = append(b.sections, sections[i])
		}
	}
	return nil
}

func (b *bench) page() string { return filepath.Join(b.docs, "performance.md") }

// draw saves a chart beside the page, and returns the Markdown that shows it.
func (b *bench) draw(name string, bars chart.Bars) (string, error) {
	if b.docs == "" {
		return "", nil
	}
	bars.Subtitle = machine()
	dir := filepath.Join(b.docs, "charts")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return fmt.Sprintf("\n![%s](charts/%s.svg)\n", bars.Title, name), os.WriteFile(filepath.Join(dir, name+".svg"), bars.SVG(), 0o644)
}

// run goes on after a section that fails, so that the others are not lost.
func (b *bench) run(ctx context.Context, stdout, stderr io.Writer) (err error) {
	if b.docs != "" {
		for _, s := range b.sections {
			if err := page.Check(b.page(), s.name); err != nil {
				return err
			}
		}
	}
	if b.scratch, err = os.MkdirTemp("", "firn-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)

	var failures []error
	for _, s := range b.sections {
		fmt.Fprintf(stderr, "measuring %s...\n", s.name)
		if err := b.report(ctx, s, stdout); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	if b.targets > 0 {
		fmt.Fprintf(stdout, "%d of %d targets met.\n", b.targets-len(b.missed), b.targets)
	}
	for _, miss := range b.missed {
		fmt.Fprintln(stdout, "Missed:", miss)
	}
	return errors.Join(failures...)
}

func (b *bench) report(ctx context.Context, s section, stdout io.Writer) error {
	markdown, err := s.run(b, ctx)
	if err != nil {
		return err
	}
	markdown += fmt.Sprintf("\nMeasured on %s with `-only %s -rounds %d -round %v`: %s.\n",
		time.Now().UTC().Format(time.DateOnly), s.name, b.rounds, b.round, machine())
	if _, err := fmt.Fprintf(stdout, "## %s\n\n%s\n", s.title, markdown); err != nil || b.docs == "" {
		return err
	}
	return page.Replace(b.page(), s.name, markdown)
}
