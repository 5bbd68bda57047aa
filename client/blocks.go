package client

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/host"
)

const (
	// drawAfter is how long a lease may take before the servers' own numbers are tried too.
	drawAfter = 250 * time.Millisecond
	// leaseRetry is how often a counter that lives on the servers' numbers tries the store again.
	leaseRetry = time.Second
	// drawLife is how long the numbers of one draw should last. They are scarce
	// in an outage, and other processes need them too.
	drawLife = time.Second
	// drawRetry is the pause after a draw found only numbers that were too low, and wasted them.
	drawRetry = 30 * time.Second
	// drawsInALease sizes the first lease after an outage.
	drawsInALease = 64
)

var errNumbersTooLow = errors.New("the server holds no number above those that this counter has had")

// blockSource gets the blocks of one [counter.Counter]. It leases them from the
// store, through a server. When a lease is slow or fails, as in an outage of the
// store, it draws small blocks from the numbers that the servers hold.
type blockSource struct {
	client *Client
	name   string

	mu    sync.Mutex
	state sourceState
}

type sourceState struct {
	// highest is the last number of any block so far. A counter's numbers must rise.
	highest int64
	// maxLease undoes the counter's own sizing, which takes many small draws for
	// a great demand and would lease its largest block after the outage.
	maxLease  int64
	nextLease time.Time

	drawSize int64
	lastDraw time.Time
	nextDraw time.Time
	// affinity keeps the draws at one server, whose numbers rise. It is random,
	// so that the processes of a fleet spread over the servers.
	affinity string
}

// fetched is the result of a lease or a draw.
type fetched struct {
	block counter.Block
	drawn bool
	err   error
}

func newBlockSource(c *Client, name string) *blockSource {
	state := sourceState{highest: -1, maxLease: counter.MaxBlockSize, drawSize: 1, affinity: rand.Text()}
	return &blockSource{client: c, name: name, state: state}
}

// next is a [counter.Source]. It races a lease against a draw, and gives one of
// them a head start.
func (s *blockSource) next(ctx context.Context, size int64) (counter.Block, error) {
	s.mu.Lock()
	state := s.state
	s.mu.Unlock()

	leaseDelay := time.Until(state.nextLease)
	drawDelay := drawAfter
	if leaseDelay > 0 {
		drawDelay = 0
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan fetched, 2)
	go func() {
		host.Sleep(ctx, leaseDelay)
		block, err := s.client.leaseBlock(ctx, s.name, min(size, state.maxLease), true)
		results <- fetched{block: block, err: err}
	}()
	go func() {
		host.Sleep(ctx, drawDelay)
		block, err := s.draw(ctx, min(size, state.drawSize), state)
		results <- fetched{block: block, drawn: true, err: err}
	}()

	var leaseErr error
	for range 2 {
		result := <-results
		switch {
		case result.err == nil:
			s.record(result)
			return result.block, nil
		case errors.Is(result.err, counter.ErrSetBack):
			return counter.Block{}, result.err
		case result.drawn:
			// The lease may still succeed, and if not its error says more.
		case errors.Is(result.err, ErrUnavailable):
			leaseErr = result.err
		default:
			return counter.Block{}, result.err
		}
	}
	return counter.Block{}, leaseErr
}

// draw takes up to size consecutive numbers that a server holds.
func (s *blockSource) draw(ctx context.Context, size int64, state sourceState) (counter.Block, error) {
	if err := ctx.Err(); err != nil {
		return counter.Block{}, err
	}
	if time.Now().Before(state.nextDraw) {
		return counter.Block{}, errNumbersTooLow
	}
	isNew := func(number int64) bool { return number > state.highest }
	o := order{counter: s.name, buffered: true, accept: func(numbers []int64) error {
		if slices.ContainsFunc(numbers, isNew) {
			return nil
		}
		s.update(func(state *sourceState) { state.affinity = rand.Text() })
		return errNumbersTooLow
	}}
	reply, err := s.client.issue(ctx, s.client.newCallOptions(newHedgeDelay(), state.affinity), o, int(size))
	if errors.Is(err, errNumbersTooLow) {
		s.update(func(state *sourceState) {
			state.drawSize = 1
			state.nextDraw = time.Now().Add(drawRetry)
		})
	}
	if err != nil {
		return counter.Block{}, err
	}
	return firstRun(reply.Ids[slices.IndexFunc(reply.Ids, isNew):]), nil
}

// firstRun returns the consecutive numbers at the start. A reply has others too
// if it spans two of the server's blocks, and those become a gap.
func firstRun(numbers []int64) counter.Block {
	run := counter.Block{First: numbers[0], Last: numbers[0]}
	for _, number := range numbers[1:] {
		if number != run.Last+1 {
			break
		}
		run.Last = number
	}
	return run
}

// record sizes the next fetch after one that succeeded.
func (s *blockSource) record(result fetched) {
	now := time.Now()
	s.update(func(state *sourceState) {
		state.highest = max(state.highest, result.block.Last)
		if !result.drawn {
			state.maxLease = min(2*state.maxLease, counter.MaxBlockSize)
			state.nextLease = time.Time{}
			state.drawSize = 1
			return
		}
		state.drawSize = result.block.Len()
		if now.Sub(state.lastDraw) < drawLife {
			state.drawSize *= 2
		} else if now.Sub(state.lastDraw) > 2*drawLife {
			state.drawSize = max(1, state.drawSize/2)
		}
		state.lastDraw = now
		state.maxLease = drawsInALease * state.drawSize
		if now.After(state.nextLease) {
			state.nextLease = now.Add(leaseRetry)
		}
	})
}

func (s *blockSource) update(change func(*sourceState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}
