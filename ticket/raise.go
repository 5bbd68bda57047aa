package ticket

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/firnid/firn"
)

// Info is the state of one server of a set.
type Info struct {
	// Name is the server's number and name.
	Name string
	// Last is the number above which the server issues next.
	Last firn.ID
	// SetBack says that the server issues nothing until it is raised.
	SetBack bool
	// Err says why the server could not be read or raised.
	Err error
}

// Inspect returns the state of each server, in order, and changes nothing. Its
// error wraps each [Info.Err]. If the list is no set, it returns only an error.
func Inspect(ctx context.Context, servers []Server, cfg Config) ([]Info, error) {
	_, answers, err := surveySet(ctx, servers, cfg)
	if err != nil {
		return nil, err
	}
	return statuses(answers)
}

// Raise makes every server issue only IDs greater than above, and returns those
// that were set back to service. Name the highest ID that may be in use.
//
// It lowers nothing and creates nothing, so it is safe to repeat, and to call
// while others draw. It raises the servers that it can, and returns as [Inspect]
// does. A server whose table or row is lost cannot be raised.
func Raise(ctx context.Context, servers []Server, above firn.ID, cfg Config) ([]Info, error) {
	if above < 0 {
		return nil, fmt.Errorf("cannot raise ticket servers above %d, which is negative", int64(above))
	}
	s, answers, err := surveySet(ctx, servers, cfg)
	if err != nil {
		return nil, err
	}
	for i, a := range answers {
		if a.err == nil {
			answers[i].err = s.step(ctx, a.member, func(ctx context.Context) (err error) {
				answers[i].row, err = a.member.raise(ctx, s.set, a.row, int64(above))
				return err
			})
		}
	}
	return statuses(answers)
}

func surveySet(ctx context.Context, servers []Server, cfg Config) (*Source, []answer, error) {
	s, err := newSource(ctx, servers, cfg)
	if err != nil {
		return nil, nil, err
	}
	answers := s.survey(ctx)
	if err := s.review(answers); err != nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(answers, answer.inSet) {
		_, failures := statuses(answers)
		return nil, nil, both(fmt.Errorf("%w: none is known to have been set up", ErrUnavailable), failures)
	}
	return s, answers, nil
}

func statuses(answers []answer) (all []Info, failures error) {
	for _, a := range answers {
		all = append(all, Info{Name: a.member.name, Last: firn.ID(a.row.lastID), SetBack: a.row.stopped(), Err: a.err})
		failures = both(failures, a.err)
	}
	return all, failures
}

// raise clears a mark only with a number above the row's: a server that was set
// back has given out more than its row says, so a lower one must be wrong.
func (m *member) raise(ctx context.Context, s set, before row, above int64) (row, error) {
	// If the server is restored after before was read, this lineage is stale and still shows it.
	servers := s.servers(cmp.Or(before.lineage, before.recorded))
	err := m.update(ctx, `state = CASE state WHEN 'set back' THEN 'ready' ELSE state END,
		last_id = $1, format = $2, servers = $3 WHERE last_id < $4 AND `+inSet+`$5 AND id_offset = $6`,
		above, format, servers, above, s.pattern(), m.offset)
	if err != nil {
		return row{}, err
	}
	r, err := m.read(ctx)
	switch {
	case err != nil:
		return row{}, err
	case r.stopped():
		return r, fmt.Errorf("%w to %d and may have given out more, so %d is too low; "+
			"name a number above every ID in use", ErrSetBack, r.lastID, above)
	case r.lastID < above:
		return r, fmt.Errorf("%w to %d while it was being raised; try again", ErrSetBack, r.lastID)
	}
	return r, r.fits(s, m.offset, len(s.ids()))
}
