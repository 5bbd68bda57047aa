package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/ticket"
	"github.com/firnid/firn/ticket/ticketurl"
)

type ticketJSON struct {
	Server string `json:"server"`
	DryRun bool   `json:"dry_run,omitempty"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	Error  string `json:"error,omitempty"`
}

// recoverTickets raises each server that answers, above all that any of them or the operator knows of.
func (a *app) recoverTickets(ctx context.Context, list string, highest firn.ID, dryRun, asJSON bool) error {
	config := ticket.Config{Logger: a.console.logger()}
	before, err := ticketurl.Inspect(ctx, list, config)
	switch {
	case errors.Is(err, ticketurl.ErrBadURL):
		return flags.Usage(err)
	case before == nil:
		return err
	}
	for _, server := range before {
		highest = max(highest, server.Last)
	}
	// A server records no pace, so it gets the margin of a counter that has recorded none.
	above := firn.ID(block.Guess(int64(highest), record.Usage{}, 0))
	after := before
	if !dryRun {
		if after, err = ticketurl.Raise(ctx, list, above, config); after == nil {
			return err
		}
	}

	objects := make([]ticketJSON, len(after))
	t := table{{"SERVER", stepHeading(dryRun)}}
	for i, server := range after {
		objects[i] = ticketJSON{Server: server.Name, DryRun: dryRun}
		if server.Err != nil {
			objects[i].Error = server.Err.Error()
			t.add(server.Name, "cannot be raised")
			continue
		}
		objects[i].From, objects[i].To = before[i].Last.String(), max(above, server.Last).String()
		t.add(server.Name, fmt.Sprintf("skips from %s to %s", objects[i].From, objects[i].To))
	}
	if asJSON {
		return cmp.Or(printJSON(a.stdout, objects...), err)
	}
	return cmp.Or(t.print(a.stdout), err)
}
