package cli

import (
	"context"
	"errors"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/ticket"
	"github.com/firnid/firn/ticket/ticketurl"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// genTTL is short, so that a gen that is killed soon frees its worker.
const genTTL = 5 * time.Second

// idSource is one of the places that gen takes IDs from.
type idSource struct {
	appendLines func(ctx context.Context, b []byte, n int) ([]byte, error)
	close       func() error
}

func newSource[ID any](
	fill func(context.Context, []ID) error, format func([]byte, []ID) []byte, closer func() error,
) *idSource {
	var ids []ID
	return &idSource{close: closer, appendLines: func(ctx context.Context, b []byte, n int) ([]byte, error) {
		if len(ids) < n {
			ids = make([]ID, n)
		}
		if err := fill(ctx, ids[:n]); err != nil {
			return b, err
		}
		return format(b, ids[:n]), nil
	}}
}

func (a *app) openSource(ctx context.Context, req *genRequest) (*idSource, error) {
	switch {
	case req.server.addrs != nil:
		return openServerSource(req)
	case req.tickets != "":
		cfg := ticket.Config{Floor: req.ticketFloor, Logger: a.console.logger()}
		tickets, err := ticketurl.Open(ctx, req.tickets, cfg)
		if errors.Is(err, ticketurl.ErrBadURL) {
			return nil, flags.Usage(err)
		}
		if err != nil {
			return nil, err
		}
		return newSource(tickets.Fill, appendDecimalLines, tickets.Close), nil
	case req.kind == kindUUID7:
		return inProcess(uuid.FillV7), nil
	case req.kind == kindUUID4:
		return inProcess(uuid.FillV4), nil
	case req.kind == kindULID:
		return inProcess(ulid.Fill), nil
	}

	open := a.openCounter
	if req.counter == "" {
		if _, err := req.shared.Config(); err != nil {
			return nil, err
		}
		open = a.openGenerator
	}
	if err := req.shared.RefuseDefaultStoreInPod(); err != nil {
		return nil, err
	}
	st, err := req.shared.OpenStore(ctx, a.console.logger())
	if err != nil {
		return nil, err
	}
	source, err := open(ctx, st, req)
	if err != nil {
		st.Close()
		return nil, err
	}
	release := source.close
	source.close = func() error { return errors.Join(release(), st.Close()) }
	return source, nil
}

func inProcess[ID interface {
	uuid.UUID | ulid.ULID
	AppendText([]byte) ([]byte, error)
}](fill func([]ID)) *idSource {
	return newSource(func(_ context.Context, ids []ID) error {
		fill(ids)
		return nil
	}, appendTextLines, func() error { return nil })
}

func (a *app) openGenerator(ctx context.Context, st store.Store, req *genRequest) (*idSource, error) {
	config, err := req.shared.Config()
	if err != nil {
		return nil, err
	}
	config.Logger, config.Now = a.console.logger().With("store", storeName(req.shared)), a.now
	if config.TTL == 0 {
		config.TTL = defaultGenTTL(st)
	}
	gen, err := firn.Open(ctx, st, config)
	if err != nil {
		return nil, err
	}
	patience := max(2*config.TTL, storeTimeout)
	return newSource(func(ctx context.Context, ids []firn.ID) error {
		return fillThroughFence(ctx, gen, ids, patience)
	}, appendDecimalLines, gen.Close), nil
}

// defaultGenTTL returns genTTL, unless the store advises a shorter lease.
func defaultGenTTL(st store.Store) time.Duration {
	advisor, ok := st.(store.TTLAdvisor)
	if !ok || advisor.DefaultTTL() == 0 {
		return genTTL
	}
	return min(genTTL, advisor.DefaultTTL())
}

// fillThroughFence gives a fenced generator time to resume, so that a long job
// survives a pause or a short outage. The generator logs why it is fenced.
func fillThroughFence(ctx context.Context, gen *firn.Generator, ids []firn.ID, patience time.Duration) error {
	const interval = 20 * time.Millisecond
	// Counting the waits leaves out any time for which the process is stopped.
	for waited := time.Duration(0); ; waited += interval {
		err := gen.Fill(ctx, ids)
		if !errors.Is(err, firn.ErrFenced) || waited >= patience {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(interval):
		}
	}
}

// blockFiller leases no more than count IDs in all, so that a gen that runs to
// its end leaves no gap.
func blockFiller(count int64, lease counter.Source) func(context.Context, []int64) error {
	const largestBlock = 1_000_000
	var next, left int64
	return func(ctx context.Context, ids []int64) error {
		for i := range ids {
			if left == 0 {
				block, err := lease(ctx, min(count, largestBlock))
				if err != nil {
					return err
				}
				next, left = block.First, block.Len()
				count -= left
			}
			ids[i] = next
			next++
			left--
		}
		return nil
	}
}
