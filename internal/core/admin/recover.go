package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// Recovery is what an operator knows after a store may have lost writes.
type Recovery struct {
	// HighestID is the highest 64-bit ID in use, or zero.
	HighestID int64
	// Highest has the highest number in use of some counters, or of any key of some
	// families, by their names as [record.CounterName] returns them.
	Highest map[string]int64
	// NothingLost lets every other counter go on where it stands, and Guess has it skip a margin.
	NothingLost, Guess bool
	// LongestTTL, if not zero, replaces the longest that the namespace has seen.
	LongestTTL time.Duration
	// DryRun only works out the plan.
	DryRun bool
}

// Plan is what a recovery does.
type Plan struct {
	replica.Mending
	// Witnessed says that the two stores fill each other's gaps, which takes no wait and no margin.
	Witnessed bool
	// ClaimsWaitUntil is zero if they need not wait.
	ClaimsWaitUntil layout.Millis
	// Counters are those that go on after a break, or that move.
	Counters []Move
	// Undecided names the counters and families for which the operator has yet to say what is true.
	Undecided []string
	// Done says that the rest of the plan has been carried out.
	Done bool
}

// Move is a counter's ceiling before and after.
type Move struct {
	Name     string
	From, To int64
}

// ErrUndecided comes with a plan whose Undecided is not empty.
var ErrUndecided = errs.KindOf(errs.ErrSetBack, "nobody has said what is true")

// Recover makes up for whatever the stores may have lost, while everything runs.
func (t Target) Recover(ctx context.Context, r Recovery) (Plan, error) {
	switch {
	case r.LongestTTL < 0 || r.LongestTTL > 24*time.Hour:
		return Plan{}, fmt.Errorf("the longest TTL is at most a day, not %v", r.LongestTTL)
	case r.NothingLost && r.Guess:
		return Plan{}, errors.New("either nothing was lost or it must be guessed, so choose one of the two")
	}
	// An alert of the loss would only advise a recovery.
	quiet := replica.Options{Alert: func(alert.Event) {}}
	rec := &recovery{session: session{t, t.stores(quiet)}, Recovery: r}
	if err := rec.rehearse(ctx); err != nil || r.DryRun {
		return rec.plan, err
	}
	if rec.stopsRunningCounter {
		return rec.plan, rec.undecided("nothing was changed")
	}

	rehearsed := rec.View()
	if _, err := rec.Mend(ctx, false); err != nil && !errors.Is(err, errs.ErrNoNamespace) {
		return rec.plan, err
	}
	view, err := rec.Sync(ctx)
	if err != nil {
		return rec.plan, err
	}
	if !slices.EqualFunc(view.Lineages[:], rehearsed.Lineages[:], store.SameLineage) {
		return rec.plan, lostAgain("a store was restored, or a replica of it was promoted")
	}
	rec.breaks, rec.proven = []layout.Millis{view.Break.At}, view.Break
	if err := rec.Drive(ctx, replica.Change{Announce: rec.announce, Sweep: rec.sweep}); err != nil {
		return rec.plan, err
	}
	rec.plan.Done = true
	if len(rec.plan.Undecided) > 0 {
		return rec.plan, rec.undecided("they stay stopped")
	}
	return rec.plan, nil
}

// recovery is one run of Recover.
type recovery struct {
	session
	Recovery
	plan Plan
	// assumesLoss says that no second member makes up for what the operator came to recover.
	assumesLoss bool
	// newBreak says that some counter or generator is not stopped by a break yet. Nothing tells a new
	// loss from one that is on record, so no counter goes on unless the operator's words are about it.
	newBreak bool
	// stopsRunningCounter says that the break would stop one that is left undecided. The operator decides first.
	stopsRunningCounter bool
	// highestTime is the time in HighestID, or zero.
	highestTime layout.Millis
	// breaks has the times of those that the operator's words are about.
	breaks []layout.Millis
	// proven is the break from before this recovery, whose certain loss NothingLost cannot deny.
	proven record.Break
	// targets has each counter's new ceiling, so that a second sweep does not move it again.
	targets map[string]int64
}

func lostAgain(cause string) error {
	return fmt.Errorf("%w again during the recovery: %s; find out what is true now, and run this again",
		errs.ErrSetBack, cause)
}

func (r *recovery) undecided(outcome string) error {
	return fmt.Errorf("%w of every counter, such as %q, so %s; %v",
		ErrUndecided, r.plan.Undecided[0], outcome, remedy.SayWhatWasLost)
}

// rehearse makes the plan, and writes nothing.
func (r *recovery) rehearse(ctx context.Context) (err error) {
	r.plan.Mending, err = r.Mend(ctx, true)
	if err != nil && !errors.Is(err, errs.ErrNoNamespace) {
		return err
	}
	view, readErr := r.Read(ctx)
	if readErr != nil && !errors.Is(readErr, errs.ErrNoNamespace) {
		return readErr
	}
	counters, err := r.Set.Counters(ctx)
	if err != nil {
		return err
	}
	onlyLegacyCounters := len(counters) > 0 && counters[0].Legacy && r.HighestID == 0
	if readErr != nil && !onlyLegacyCounters {
		return fmt.Errorf("%w; check the name, or if the store has lost it, %v with a floor above every ID in use",
			readErr, remedy.CreateNamespace)
	}

	r.Highest = withStoredNames(r.Highest, counters)
	stopped := view.Break.Open() && slices.ContainsFunc(counters, func(c replica.Counter) bool {
		return c.Retired == record.InUse && !c.Follows(view.Break)
	})
	covered := r.hasWitness(view) && !stopped
	// Whoever gives a number says that writes were lost. The stores, which may have lost them, cannot deny that.
	saysLost := r.Guess || len(r.Highest) > 0 || r.HighestID != 0
	r.assumesLoss = saysLost || !covered && !r.NothingLost
	r.proven = view.Break
	someRun := slices.ContainsFunc(counters, func(c replica.Counter) bool { return c.Follows(view.Break) })
	r.newBreak = r.assumesLoss && (someRun || !stopped)
	r.plan.Witnessed = covered && !r.assumesLoss && !view.Break.Open()
	if err := r.planWait(view.Settings); err != nil {
		return err
	}
	if err := r.refuseHoldersBelowLostIDs(ctx); err != nil {
		return err
	}
	b := view.Break
	if r.newBreak {
		b.At = layout.MaxMillis // No counter makes up for the one to come.
	}
	_, err = r.decideAll(counters, b)
	byName := indexByName(counters)
	isRunning := func(name string) bool { return byName[name].Follows(view.Break) }
	r.stopsRunningCounter = slices.ContainsFunc(r.plan.Undecided, isRunning)
	r.targets = nil // A counter that still runs moves on before the announcement.
	return err
}

// hasWitness reports whether a second member can make up for a loss in either.
func (r *recovery) hasWitness(view replica.View) bool {
	// A store that is joining or leaving may lack what the other has lost.
	if !view.Paired() || view.Pending.Kind == record.AddStore || view.Pending.Kind == record.DropStore {
		return false
	}
	isWhole := func(m record.Member) bool { return !m.Behind && slices.Contains(view.StoreIDs[:], m.ID) }
	return slices.ContainsFunc(view.Members, isWhole)
}

// farAhead is when an ID is more likely from another namespace than from a fast clock.
const farAhead = time.Hour

// planWait finds a time above every worker's ceiling that may have been lost.
func (r *recovery) planWait(settings record.Settings) error {
	latest := r.now()
	if r.HighestID != 0 {
		l := settings.EraOf(r.HighestID).Layout
		tick, _, _, err := l.Split(r.HighestID)
		if err != nil {
			return err
		}
		made := l.Finish(tick)
		if made.Sub(latest) > farAhead {
			return fmt.Errorf("ID %d has the time %v in namespace %q; check the ID, or %v above it",
				r.HighestID, made, r.Namespace, remedy.RaiseFloor)
		}
		r.highestTime = l.Start(tick)
		latest = max(latest, made)
	}
	if r.assumesLoss {
		r.plan.ClaimsWaitUntil = latest.Add(cmp.Or(r.LongestTTL, settings.LongestTTL, membership.AssumedTTL))
	}
	return nil
}

// announce starts a refill, and records the break that the operator has come about.
func (r *recovery) announce(s record.Settings) (record.Settings, error) {
	if !slices.Contains(r.breaks, s.Break.At) {
		return s, lostAgain(s.Break.Cause)
	}
	s.LongestTTL = cmp.Or(r.LongestTTL, s.LongestTTL)
	if r.newBreak && s.Break.At == r.breaks[0] {
		s = membership.Break(s, "an operator began a recovery", false, r.Now())
		r.breaks = append(r.breaks, s.Break.At)
	}
	if r.LongestTTL > 0 && s.Break.At != 0 {
		s.Break.Until = s.Break.At.Add(r.LongestTTL + s.Last().Layout.TickLength())
	}
	if r.assumesLoss {
		s.Break.Until = max(s.Break.Until, r.plan.ClaimsWaitUntil)
		r.plan.ClaimsWaitUntil = s.Break.Until
	}
	if r.Guess || len(r.Highest) > 0 && !r.NothingLost {
		// Processes that find the same loss later then start no second break. With NothingLost that
		// waits for the commit, or a recovery that was interrupted would be proof against its own repetition.
		s.Break = s.Break.AsCertain()
	}
	return membership.Refill(s), nil
}

func (r *recovery) sweep(ctx context.Context, announced replica.View) (replica.Transition, error) {
	if err := r.LevelWorkers(ctx); err != nil {
		return nil, err
	}
	if err := r.refuseHoldersBelowLostIDs(ctx); err != nil {
		return nil, err
	}
	counters, err := r.Set.Counters(ctx)
	if err != nil {
		return nil, err
	}
	raises, err := r.decideAll(counters, announced.Break)
	if err != nil {
		return nil, err
	}
	commit := func(s record.Settings) (record.Settings, error) {
		if s.Break.Open() && len(r.plan.Undecided) == 0 {
			s.Break.Recovered = true
			if r.assumesLoss {
				s.Break = s.Break.AsCertain()
			}
		}
		return membership.Commit(s), nil
	}
	return commit, r.raiseKeysFirst(ctx, raises)
}

// refuseHoldersBelowLostIDs wants no generator running if lost IDs have times still to come. One that
// claimed its worker after the loss would reach those times, since the break's wait binds only new claims.
func (r *recovery) refuseHoldersBelowLostIDs(ctx context.Context) error {
	if r.highestTime <= r.now() {
		return nil
	}
	workers, err := r.workers(ctx)
	if err != nil {
		return err
	}
	return r.refuseHolders(workers, func(replica.Worker, record.Worker) error {
		return fmt.Errorf("it could repeat IDs up to %d, whose time %v is still to come; "+
			"stop every generator now, and run this again", r.HighestID, r.highestTime)
	})
}
