package s3store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/minio/minio-go/v7"

	"github.com/firnid/firn/store"
)

// A server that compares and then writes in two steps lets a second writer win
// only now and then, so a probe runs many races. Each has few racers, because
// SeaweedFS turns the losers away one at a time, a second apart.
const (
	probeObjects = 32
	racers       = 3
)

// errUnfit reports a server that failed the probe.
var errUnfit = fmt.Errorf("%w: the server's conditional writes do not work, so IDs could repeat", store.ErrUnusable)

// Probe implements [store.Prober]. It makes about 200 writes below
// PREFIX/probes, and deletes its objects if the account may.
func (s *Store) Probe(ctx context.Context) error {
	_, err := call(ctx, s, nil, func(ctx context.Context) (struct{}, error) {
		failures := make([]error, probeObjects)
		var all sync.WaitGroup
		for i := range failures {
			all.Go(func() { failures[i] = s.probeObject(ctx) })
		}
		all.Wait()
		return struct{}{}, verdict(failures)
	})
	return err
}

// verdict fails on any sign of an unfit server. Other errors, such as a busy
// server's, count only if they leave too few races to judge by.
func verdict(failures []error) error {
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	for _, err := range failures {
		if errors.Is(err, errUnfit) {
			return fmt.Errorf("%w; upgrade the server, or use another store", err)
		}
	}
	if len(failures) > probeObjects/4 {
		return failures[0]
	}
	return nil
}

// probeObject races to create an object, and then to replace it.
func (s *Store) probeObject(ctx context.Context) error {
	name := s.prefix + "/probes/" + rand.Text()
	created, err := s.race(ctx, name, "")
	if err == nil {
		_, err = s.race(ctx, name, created)
	}
	_ = s.writer.RemoveObject(ctx, s.bucket, name, minio.RemoveObjectOptions{}) // A leftover does no harm.
	return err
}

// race sends rival writes of one version at once, and returns the winner's new version.
func (s *Store) race(ctx context.Context, name string, version store.Version) (store.Version, error) {
	versions, failures := make([]store.Version, racers), make([]error, racers)
	var all sync.WaitGroup
	for i := range racers {
		all.Go(func() { versions[i], failures[i] = s.write(ctx, name, version, newObject("probe", 0)) })
	}
	all.Wait()
	winners := slices.DeleteFunc(versions, func(v store.Version) bool { return v == "" })
	failures = slices.DeleteFunc(failures, func(err error) bool {
		return err == nil || errors.Is(err, store.ErrConflict) || errors.Is(err, errRace) && len(winners) > 0
	})
	switch {
	case len(winners) > 1:
		return "", fmt.Errorf("%w: %d racing writes of one version succeeded", errUnfit, len(winners))
	case len(failures) > 0:
		return "", failures[0]
	case len(winners) == 0:
		return "", fmt.Errorf("%w: it refused every write of an object's present version", errUnfit)
	}
	read, err := s.read(ctx, name)
	if err == nil && read.Version != winners[0] {
		return "", fmt.Errorf("%w: a read did not return the write that had won", errUnfit)
	}
	return winners[0], err
}
