package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
)

// maxDropped bounds the memory of stores that have been dropped.
const maxDropped = 16

// RequireWitness refuses every later process that lacks one of the two stores.
// The mark comes before the copying, so that no window can be won in one store unseen.
func (t Target) RequireWitness(ctx context.Context) error {
	return t.run(ctx, namespace.Options{}, func(s session) error {
		v := s.View()
		if !v.Witnessed {
			return fmt.Errorf("%w: name a witness that can be reached and has not been dropped", errs.ErrWitness)
		}
		workers, err := s.workers(ctx)
		if err = cmp.Or(err, s.settled()); err == nil && !v.Required {
			err = s.refuseHolders(workers, func(w namespace.Worker, holder record.Worker) error {
				if holder.Traits.Witness {
					return nil
				}
				return cmp.Or(isFirstRelease(w, holder), errors.New("it has no witness; restart it with one first"))
			})
		}
		if err != nil {
			return err
		}
		if err := s.turnOn(ctx, func(set *record.Settings) error {
			if !set.Paired() || set.Dropping != "" {
				return errOvertaken
			}
			set.Required = true
			return nil
		}); err != nil {
			return err
		}
		return s.CopyAll(ctx)
	})
}

// DropWitness removes the second of the target's two stores. It freezes each
// record there and merges it into the survivor before the drop takes effect.
func (t Target) DropWitness(ctx context.Context) error {
	if len(namespace.Sides(t.Store)) != 2 {
		return fmt.Errorf("%w: name the store to drop as the witness", errs.ErrWitness)
	}
	var drop string
	return t.run(ctx, namespace.Options{}, func(s session) error {
		v := s.View()
		keep := v.StoreIDs[0]
		switch drop = cmp.Or(drop, v.StoreIDs[1]); {
		case v.Witnessed && drop != v.StoreIDs[1]:
			return fmt.Errorf("%w: meanwhile that store was dropped, and has become the witness again; run this again to drop it anew", errs.ErrWitness)
		case !v.Witnessed && s.Absent("")[0].Side() == 1, v.Dropping == keep:
			return fmt.Errorf("%w: it is the store, not the witness, that has been or is being dropped; name the two the other way round", errs.ErrWitness)
		case v.Witnessed:
			if err := s.freeze(ctx, drop); err != nil {
				return err
			}
		}
		_, err := s.Edit(ctx, func(set *record.Settings) error {
			if set.Paired() && set.Dropping != drop {
				return errOvertaken
			}
			forget(set, keep)
			return nil
		})
		return err
	})
}

// freeze ends all writing to the witness, and gives the store what only the witness has.
func (s session) freeze(ctx context.Context, drop string) error {
	workers, err := s.workers(ctx)
	if err == nil && s.View().Dropping == "" {
		err = s.refuseHolders(workers, func(w namespace.Worker, holder record.Worker) error {
			if holder.Traits.Witness || !w.Copies[inWitness(w.Copies)].Held {
				return nil
			}
			return errors.New("it uses only the store to be dropped; restart it with both first")
		})
	}
	if err != nil {
		return err
	}
	if _, err := s.Edit(ctx, func(set *record.Settings) error {
		if set.Dropping != "" && set.Dropping != drop || !set.Paired() || !slices.Contains(set.Stores, drop) {
			return errOvertaken
		}
		set.Dropping = drop
		return nil
	}); err != nil {
		return err
	}
	if !s.View().Witnessed {
		return errOvertaken
	}

	if err := s.EachWorker(ctx, func(w namespace.Worker) error {
		if err := s.stillDropping(ctx, drop); err != nil {
			return err
		}
		return s.freezeWorker(ctx, w)
	}); err != nil {
		return err
	}
	var checked string
	return s.EachCounter(ctx, func(c namespace.Counter) error {
		// With this read in each retry, a busy counter would win every race. A counter
		// that is frozen too late does not repeat: it refuses once the witness is required.
		if key := c.Copies[0].Key; key != checked {
			if err := s.stillDropping(ctx, drop); err != nil {
				return err
			}
			checked = key
		}
		return s.freezeCounter(ctx, c)
	})
}

// stillDropping comes between reading a record and freezing it. If this command
// was held up, another may have finished the drop, and the store may be a witness again.
func (s session) stillDropping(ctx context.Context, drop string) error {
	v, err := s.Read(ctx)
	if err == nil && (!v.Witnessed || v.Dropping != drop) {
		return errOvertaken
	}
	return err
}

func inWitness(copies []namespace.Copy) int {
	return slices.IndexFunc(copies, func(c namespace.Copy) bool { return c.Side() == 1 })
}

func (s session) freezeWorker(ctx context.Context, w namespace.Worker) error {
	at := inWitness(w.Copies)
	if w.Records[at].Frozen = true; w.Copies[at].Exists() && !w.Copies[at].Frozen() {
		if err := s.SwapOne(ctx, w.Copies[at], w.Records[at].Encode()); err != nil {
			return err
		}
	}
	return s.CopyWorker(ctx, w)
}

func (s session) freezeCounter(ctx context.Context, c namespace.Counter) error {
	// Either copy may win a later merge, so both get the survivor's stamp and lineage.
	if v := s.View(); c.Follows(v.BindingFor(c.Counter)) && !c.Follows(v.Break) {
		// The merge makes up for that break, which would bind the survivor.
		c.Stamp = record.NewStamp(host.Token(s.Host), v.Break)
	}
	c.Lineage = ""
	at := inWitness(c.Copies)
	if over := c.Copies[at]; !over.Frozen() {
		frozen := c.Counter
		frozen.Frozen = true
		if err := s.SwapOne(ctx, over, frozen.Encode()); err != nil {
			return err
		}
	}
	c.Copied, c.Witness = false, false
	return s.SwapOne(ctx, c.Copies[1-at], c.Encode())
}

// forget leaves a namespace with one store.
func forget(set *record.Settings, keep string) {
	for _, id := range set.Stores {
		if id != keep {
			set.Dropped = append(set.Dropped[max(0, len(set.Dropped)+1-maxDropped):], id)
		}
	}
	set.Stores, set.Dropping, set.Required, set.Native = []string{keep}, "", false, false
}

// DropDeadWitness keeps the target's first store, and drops the other without
// reading it. The survivor may lack what the other had, so that is a break.
func (t Target) DropDeadWitness(ctx context.Context) error {
	t.Store = namespace.Sides(t.Store)[0]
	return t.run(ctx, namespace.Options{Solo: true}, func(s session) error {
		v := s.View()
		switch {
		case !v.Paired() && len(v.Dropped) == 0:
			return fmt.Errorf("%w: namespace %q has no witness in this store", errs.ErrWitness, t.Namespace)
		case !slices.Contains(v.Stores, v.StoreIDs[0]):
			return fmt.Errorf("%w: this is not one of the two stores of namespace %q", errs.ErrWitness, t.Namespace)
		case v.Paired():
			s.Lost("the other of its two stores was dropped by force", layout.MaxMillis)
		}
		_, err := s.Edit(ctx, func(set *record.Settings) error {
			forget(set, v.StoreIDs[0])
			return nil
		})
		return err
	})
}
