package replica

import (
	"context"
	"fmt"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
)

// CheckFitness refuses stores that cannot keep the promise, by what their back ends can tell.
func (s *Set) CheckFitness(ctx context.Context) error {
	for _, g := range s.given {
		if prober, ok := g.Store.(store.Prober); ok {
			if err := prober.Probe(ctx); err != nil {
				return fmt.Errorf("trying %s: %w", g.place(), err)
			}
		}
	}
	if !s.GivenTwo() {
		return nil
	}
	return CheckApart(ctx, NewPair(s.given[0].Store, s.given[1].Store))
}

// CheckApart refuses a store and a witness that are on one server.
func CheckApart(ctx context.Context, st store.Store) error {
	var servers []string
	for _, side := range Sides(st) {
		namer, ok := side.(store.ServerNamer)
		if !ok {
			return nil
		}
		server, err := namer.ServerID(ctx)
		if err != nil {
			return fmt.Errorf("asking a store for its server: %w", err)
		}
		servers = append(servers, server)
	}
	if len(servers) == 2 && servers[0] != "" && servers[0] == servers[1] {
		return fmt.Errorf("%w: the store and the witness are on one server, so they would lose their writes together; "+
			"name a witness in another failure domain", errs.ErrWitness)
	}
	return nil
}
