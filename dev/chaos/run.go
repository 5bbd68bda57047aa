package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	nodeFaultsPerRound = 3
	// faultTime lets a lease end and a rival issue before the fault heals.
	faultTime = 2 * ttl
)

// database is the store under test.
type database interface {
	addrs() []string
	// url leads to the store through the given stand-ins for its addrs.
	url(through []string) string
	faults() []storeFault
	close()
}

func startDatabase(kind, dir string) (database, error) {
	if kind == "postgres" {
		return startPostgres()
	}
	return startCluster(dir, 3)
}

// run returns an error if the promise was broken or the run could not finish.
func run(ctx context.Context, o options, dir string, stdout, progress io.Writer) error {
	db, err := startDatabase(o.store, dir)
	if err != nil {
		return err
	}
	l, f := newLedger(dir), &fleet{dir: dir}
	s := &storm{
		fleet: f, random: rand.New(rand.NewPCG(o.seed, 0)),
		nodeDeck: deck[nodeFault]{cards: nodeFaults}, storeDeck: deck[storeFault]{cards: db.faults()},
		report: report{options: o, applied: map[string]int{}},
	}
	if err = f.start(o, db, l); err == nil {
		err = s.rage(ctx, l, progress)
	}
	f.stop()
	db.close()

	fmt.Fprintf(progress, "auditing %d IDs\n", l.received.Load())
	r := &s.report
	r.calls, r.failed, r.handovers, r.falls = f.tally.calls, f.tally.failed, f.watch.handovers, f.watch.falls
	var auditErr error
	if r.audit, r.examples, auditErr = l.finish(); auditErr != nil {
		return errors.Join(err, auditErr)
	}
	return errors.Join(err, r.print(stdout), r.verdict())
}

// storm applies faults in rounds: several at once, then healing, then a
// demand that every worker and the clients work again.
type storm struct {
	fleet     *fleet
	random    *rand.Rand
	nodeDeck  deck[nodeFault]
	storeDeck deck[storeFault]
	report    report
}

func (s *storm) rage(ctx context.Context, l *ledger, progress io.Writer) error {
	r, began := &s.report, time.Now()
	defer func() { r.elapsed = time.Since(began) }()
	for time.Since(began) < r.duration || l.received.Load() < r.ids || r.total() < r.faults {
		if ctx.Err() != nil {
			return errors.New("the run was interrupted")
		}
		names, err := s.round()
		if err != nil {
			return fmt.Errorf("after %s: %w", names, err)
		}
		fmt.Fprintf(progress, "%4.0f s %11d IDs  recovered in %.1f s from %s\n",
			time.Since(began).Seconds(), l.received.Load(), r.workersBack[len(r.workersBack)-1].Seconds(), names)
	}
	return nil
}

func (s *storm) round() (string, error) {
	holders, err := s.fleet.awaitWorkers(time.Time{})
	if err != nil {
		return "no fault", err
	}
	var (
		names []string
		heals []heal
	)
	note := func(name, target string, h heal, applyErr error) {
		names = append(names, name+target)
		if err = errors.Join(err, applyErr); applyErr == nil {
			heals = append(heals, h)
			s.report.applied[name]++
		}
	}
	h, applyErr := s.fleet.slowSuccessors(holders, s.random)
	note("clocks of waiting processes stepped back", "", h, applyErr)
	var struck []*node
	for _, i := range s.random.Perm(len(holders)) {
		if n := holders[i]; len(struck) < nodeFaultsPerRound && !slices.Contains(struck, n) {
			struck = append(struck, n)
			fault := s.nodeDeck.deal(s.random)
			h, err := fault.apply(n, s.random)
			note(fault.name, " ("+n.spec.Name+")", h, err)
		}
	}
	// The store's fault comes a little later, at a random point of the renewals.
	lead := between(s.random, 0, ttl/3)
	time.Sleep(lead)
	fault := s.storeDeck.deal(s.random)
	h, applyErr = fault.apply(s.random)
	note(fault.name, "", h, applyErr)

	time.Sleep(faultTime - lead)
	for _, h := range slices.Backward(heals) {
		err = errors.Join(err, h())
	}
	if err == nil {
		err = s.recover(time.Now())
	}
	return strings.Join(names, "; "), err
}

func (s *storm) recover(healed time.Time) error {
	clients := make(chan error)
	go func() {
		err := s.fleet.awaitClients(healed)
		s.report.clientsBack = append(s.report.clientsBack, time.Since(healed))
		clients <- err
	}()
	_, err := s.fleet.awaitWorkers(healed)
	s.report.workersBack = append(s.report.workersBack, time.Since(healed))
	return errors.Join(err, <-clients)
}
