package ticket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/store"
)

const setUpTimeout = 30 * time.Second

// answer is what one server said to a survey.
type answer struct {
	member *member
	row    row
	err    error
}

func (a answer) inSet() bool  { return a.err == nil && a.row.state != stateNew }
func (a answer) isUp() bool   { return a.inSet() && a.row.state != stateJoined }
func (a answer) absent() bool { return errors.Is(a.err, errNoTable) }
func (a answer) blank() bool  { return a.absent() || a.err == nil && a.row.state == stateNew }

// join learns the set, and forms it first if the servers are new.
func (s *Source) join(ctx context.Context) error {
	answers := s.survey(ctx)
	if slices.ContainsFunc(answers, answer.inSet) && slices.ContainsFunc(answers, answer.absent) {
		// A survey is not one instant: another process may have made the table during it.
		for i, a := range answers {
			if a.absent() {
				answers[i] = s.ask(ctx, a.member)
			}
		}
	}
	if err := s.review(answers); err != nil {
		return err
	}
	if slices.ContainsFunc(answers, answer.isUp) {
		return s.adopt(ctx, answers)
	}
	return s.form(ctx, answers)
}

func (s *Source) survey(ctx context.Context) []answer {
	answers := make([]answer, len(s.members))
	var wg sync.WaitGroup
	for i, m := range s.members {
		wg.Go(func() { answers[i] = s.ask(ctx, m) })
	}
	wg.Wait()
	return answers
}

func (s *Source) ask(ctx context.Context, m *member) answer {
	ctx, cancel := s.share(ctx, 2)
	defer cancel()
	r, err := m.read(ctx)
	return answer{m, r, sqldb.Explain(ctx, m.name, err)}
}

// review refuses a list that contradicts what any server remembers, and notes
// the set if one of them knows it.
func (s *Source) review(answers []answer) error {
	known := slices.IndexFunc(answers, answer.isUp)
	if known < 0 {
		known = slices.IndexFunc(answers, answer.inSet)
	}
	if known >= 0 {
		s.set = answers[known].row.set
	}
	for _, a := range answers {
		if errors.Is(a.err, store.ErrUnusable) {
			return a.err
		}
		if a.inSet() {
			if err := a.row.fits(s.set, a.member.offset, len(answers)); err != nil {
				return fmt.Errorf("%s: %w", a.member.name, err)
			}
		}
	}
	for i, a := range answers {
		// A blank server in a known set may stand in for one that has issued,
		// or still does. Only one that the set names may finish joining.
		if known >= 0 && a.blank() && a.row.serverID != s.set.ids()[i] {
			return fmt.Errorf("%s: %w: this one is new or has lost its table, and a set takes no new server", a.member.name, ErrMismatch)
		}
	}
	return nil
}

// adopt takes up a formed set, of which some servers may be down.
func (s *Source) adopt(ctx context.Context, answers []answer) error {
	var failures error
	usable := false
	for i, a := range answers {
		switch {
		case a.err != nil:
		case a.row.state == stateSetBack:
			answers[i].err = fmt.Errorf("%s: %w", a.member.name, errMarked)
		case a.row.restored():
			answers[i].err = s.step(ctx, a.member, func(ctx context.Context) error { return a.member.check(ctx, s.set) })
			usable = usable || answers[i].err == nil // It may have been raised meanwhile.
		default:
			usable = true
			a.member.note(a.row.lastID)
		}
		failures = both(failures, answers[i].err)
	}
	if !usable {
		return fmt.Errorf("%w: %w", ErrUnavailable, failures)
	}
	for _, a := range answers {
		if a.err != nil {
			a.member.failed(ctx, a.err)
		}
	}
	return nil
}

// form takes every server through the states. Any number of processes may do
// so at once, and any of them finishes what another left.
func (s *Source) form(ctx context.Context, answers []answer) error {
	var failures error
	for _, a := range answers {
		if !a.absent() {
			failures = both(failures, a.err)
		}
	}
	switch {
	case failures == nil:
	case slices.ContainsFunc(answers, func(a answer) bool { return a.err == nil || a.absent() }):
		// The silent server may know of a set, and of IDs that the others would repeat.
		return fmt.Errorf("%w: the first start needs every server: %w", ErrUnavailable, failures)
	default:
		return fmt.Errorf("%w: %w", ErrUnavailable, failures)
	}

	ids := make([]string, len(answers))
	for i, a := range answers {
		err := s.step(ctx, a.member, func(ctx context.Context) (err error) {
			if a.absent() {
				answers[i].row, err = a.member.create(ctx)
			}
			return err
		})
		if err != nil {
			return err
		}
		ids[i] = answers[i].row.serverID
		if twin := slices.Index(ids, ids[i]); twin < i {
			return fmt.Errorf("%w: %s and %s are the same database, or copies of one", ErrMismatch, answers[twin].member.name, a.member.name)
		}
	}
	s.set = set(strings.Join(ids, ","))

	// Rivals that list the servers in different orders meet at the same first
	// server, so one of them wins them all.
	slices.SortFunc(answers, func(a, b answer) int { return cmp.Compare(a.row.serverID, b.row.serverID) })
	// The process that began the set may have had a higher floor than this one.
	floor := s.floor
	for _, a := range answers {
		floor = max(floor, a.row.floor())
	}
	for _, a := range answers {
		err := s.step(ctx, a.member, func(ctx context.Context) error {
			r, err := a.member.enter(ctx, s.set, floor)
			floor = max(floor, r.floor())
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, a := range answers {
		if err := s.step(ctx, a.member, func(ctx context.Context) error { return a.member.move(ctx, s.set, stateJoined, stateReady) }); err != nil {
			return err
		}
	}
	s.log.WarnContext(ctx, "set up a new series of ticket IDs", "servers", len(answers), "floor", floor)
	return nil
}

func (s *Source) step(ctx context.Context, m *member, do func(context.Context) error) error {
	// Creating a table can take far longer than a draw may.
	ctx, cancel := context.WithTimeout(ctx, max(s.timeout, setUpTimeout))
	defer cancel()
	return sqldb.Explain(ctx, m.name, do(ctx))
}
