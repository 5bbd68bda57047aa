package firn

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// Recovery is a request to [Recover]: what you know after a store may have lost writes.
type Recovery struct {
	// Namespace is as in [Config].
	Namespace string
	// HighestID is the highest 64-bit ID in use, if you know it. It matters if a clock was ahead.
	HighestID ID
	// HighestCounters has the highest number in use of some counters, by name. Each goes
	// on above it, and above any block that a process may hold. A family's name,
	// such as "orders:*", stands for all of its keys, also those that the store has lost.
	HighestCounters map[string]int64
	// NothingLost lets every other counter go on exactly where it stands, as after a
	// synchronous failover. It is refused if a process has proof of a loss.
	NothingLost bool
	// Guess has every other counter skip ahead by a generous margin.
	Guess bool
	// LongestTTL, if not zero, replaces the longest TTL that the namespace has seen.
	LongestTTL time.Duration
	// DryRun only works out the plan.
	DryRun bool
	// Logger is as in [Config], and hears of progress.
	Logger *slog.Logger
}

// RecoveryPlan is what [Recover] has done, or would do.
type RecoveryPlan struct {
	// Witnessed says that the two stores fill each other's gaps, so that nothing waits or skips.
	Witnessed bool
	// Replaces is "the store" or "the witness" if that takes the place of one that was emptied or lost.
	Replaces string
	// ClaimsWaitUntil is when new generators may start, or zero if they need not wait.
	ClaimsWaitUntil time.Time
	// Counters has, by name, the number above which each counter that was decided for goes on.
	Counters map[string]int64
	// Undecided names the counters that stay stopped until you say what is true of them.
	Undecided []string
}

// Recover makes up for whatever a namespace's stores may have lost, while everything runs.
//
// With a witness, each store gets what only the other has. Without one, new
// generators wait until every lost lease has ended, and each counter goes on as
// the request says. If it leaves a counter out, the error matches [ErrSetBack],
// and the plan names it. Recover is safe to repeat, though a counter may then
// skip again. Only ctx limits its time.
func Recover(ctx context.Context, st store.Store, r Recovery) (RecoveryPlan, error) {
	target, err := newTarget(ctx, st, r.Namespace, r.Logger)
	if err != nil {
		return RecoveryPlan{}, err
	}
	if r.HighestID < 0 {
		return RecoveryPlan{}, errNegative(r.HighestID)
	}
	highest := map[string]int64{}
	for given, number := range r.HighestCounters {
		name, err := record.CounterName(given)
		if err != nil {
			return RecoveryPlan{}, err
		}
		if number < 0 {
			return RecoveryPlan{}, fmt.Errorf("the highest number of counter %q is 0 or above, not %d", name, number)
		}
		highest[name] = max(highest[name], number)
	}

	plan, err := target.Recover(ctx, admin.Recovery{
		HighestID: int64(r.HighestID), Highest: highest, NothingLost: r.NothingLost, Guess: r.Guess,
		LongestTTL: r.LongestTTL, DryRun: r.DryRun,
	})
	result := RecoveryPlan{
		Witnessed: plan.Witnessed, Replaces: plan.Replaces, ClaimsWaitUntil: timeOrZero(plan.ClaimsWaitUntil),
		Counters: map[string]int64{}, Undecided: plan.Undecided,
	}
	for _, move := range plan.Counters {
		result.Counters[move.Name] = move.To
	}
	return result, err
}

// Upgrade rewrites a namespace in this release's format, even while processes of
// an earlier release use it. Those then stop issuing, and nothing repeats. A process
// does this by itself when it finds no worker held. Only ctx limits the time.
func Upgrade(ctx context.Context, st store.Store, namespace string) error {
	target, err := newTarget(ctx, st, namespace, nil)
	if err != nil {
		return err
	}
	return target.Upgrade(ctx)
}
