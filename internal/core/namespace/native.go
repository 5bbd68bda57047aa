package namespace

import (
	"context"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// vetNative takes back a namespace's word that it has always had its witness,
// if workers or counters were written before the witness joined. Their
// processes may still lack it.
func (g *Guard) vetNative(ctx context.Context, answers [2]answer, p *plan) error {
	lone := slices.IndexFunc(answers[:], answer.lone)
	if !p.settings.Native || !p.rewrite || len(p.order) < 2 || lone < 0 || g.opt.ReadOnly {
		return nil
	}
	counters := record.CounterPrefixes(g.opt.Name)
	for _, prefix := range append(counters[:], record.WorkerPrefix(g.opt.Name)) {
		l, err := g.list(ctx, store.ListRequest{Prefix: prefix, Limit: 1})
		if err != nil {
			return err
		}
		if len(l.keys) == 0 && !l.partial {
			continue
		}
		// Another process may have finished the joining, and written them since.
		now := g.askOne(ctx, lone)
		if now.err != nil {
			return now.err
		}
		if now.reply.Entry.Version != answers[lone].reply.Entry.Version {
			return fmt.Errorf("the witness is joining: %w", store.ErrConflict)
		}
		p.settings.Native = false
		break
	}
	return nil
}
