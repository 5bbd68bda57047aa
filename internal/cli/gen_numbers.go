package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/client"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/numfmt"
	"github.com/firnid/firn/store"
)

// The flags that choose a series of a formatted counter.
const (
	scopeFlag = "scope"
	dateFlag  = "date"
)

func addDocumentFlags(cmd *cobra.Command, doc *counter.Document) {
	cmd.Flags().Var(flags.Value(&doc.Scope, "TEXT", flags.Text), scopeFlag, "the {scope} of a formatted counter")
	cmd.Flags().Var(flags.Value(&doc.Date, "DATE", parseDay), dateFlag,
		"date a formatted number as of YYYY-MM-DD (default: today in the counter's zone)")
	flags.Complete(cmd, scopeFlag)
	flags.Complete(cmd, dateFlag)
}

func parseDay(text string) (string, error) {
	_, err := numfmt.ParseDay(text)
	return text, err
}

// openCounter opens a plain counter or a formatted one, as the store has it.
func (a *app) openCounter(ctx context.Context, st store.Store, req *genRequest) (*idSource, error) {
	opening, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	cfg := counter.Config{Namespace: req.shared.Namespace(), OnBreak: req.shared.OnBreak(), Logger: a.console.logger()}
	plain, err := counter.Open(opening, st, req.counter, cfg)
	switch {
	case errors.Is(err, counter.ErrFormatted):
		return openFormatted(opening, st, req, cfg)
	case err != nil:
		return nil, err
	case req.document != counter.Document{}:
		_ = plain.Close()
		return nil, flags.Usagef("counter %q has no format, so it takes neither --scope nor --date", req.counter)
	}
	return newSource(blockFiller(req.count, plain.Lease), appendDecimalLines, plain.Close), nil
}

// openFormatted leases no more numbers than gen prints, so that a run that finishes leaves no gap.
func openFormatted(ctx context.Context, st store.Store, req *genRequest, cfg counter.Config) (*idSource, error) {
	info, err := counter.Inspect(ctx, st, cfg.Namespace, req.counter)
	if err != nil {
		return nil, err
	}
	f := info.Format
	format, err := numfmt.Parse(numfmt.Spec{Pattern: f.Pattern, Zone: f.Zone, FiscalStart: int(f.FiscalStart)})
	if err != nil {
		return nil, err
	}
	series, err := format.SeriesOf(time.Now(), req.document.Date, req.document.Scope)
	if err != nil {
		return nil, flags.Usagef("%w; see --scope and --date", err)
	}
	c, err := counter.Open(ctx, st, req.counter+":"+series.Key(), cfg)
	if err != nil {
		return nil, err
	}
	render := func(b []byte, numbers []int64) []byte {
		for _, n := range numbers {
			b = append(append(b, format.Render(series, n)...), '\n')
		}
		return b
	}
	return newSource(blockFiller(req.count, c.Lease), render, c.Close), nil
}

// serverCounter takes a counter's plain numbers from the service, or formatted ones once it learns that they are.
func serverCounter(req *genRequest, c *client.Client) *idSource {
	const mostInOneCall = 1000
	plain := newSource(blockFiller(req.count, leaseWithinLimit(c, req.counter)), appendDecimalLines, c.Close)
	formatted := req.document != counter.Document{}
	appendLines := func(ctx context.Context, b []byte, n int) ([]byte, error) {
		if !formatted {
			lines, err := plain.appendLines(ctx, b, n)
			formatted = errors.Is(err, counter.ErrFormatted)
			if !formatted {
				return lines, err
			}
		}
		numbers := make([]string, n)
		for batch := range slices.Chunk(numbers, mostInOneCall) {
			if err := c.Formatted(req.counter).Fill(ctx, req.document, batch); err != nil {
				return b, err
			}
		}
		return append(b, strings.Join(numbers, "\n")+"\n"...), nil
	}
	return &idSource{appendLines: appendLines, close: c.Close}
}
