package zkstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/firnid/firn/internal/backend/storeconf"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
)

var errClosed = fmt.Errorf("%w: the ZooKeeper store is closed", store.ErrUnusable)

// call runs f on the session for a TTL. The client takes no contexts, so f runs
// aside and may outlast the call, until the connection answers or fails.
func call[T any](ctx context.Context, s *Store, ttl time.Duration, f func(session) (T, error)) (T, error) {
	var none T
	if err := errs.ContextErr(ctx); err != nil {
		return none, err
	}
	ses, err := s.sessions.get(ttl)
	if err != nil {
		return none, err
	}
	var res T
	done := make(chan error, 1)
	go func() {
		err := ses.authenticate()
		if err == nil {
			res, err = f(ses)
		}
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return none, s.explain(ses, err)
		}
		return res, nil
	case <-ctx.Done():
		err := s.explain(ses, ctx.Err())
		ses.dropIfSilent()
		return none, err
	}
}

// explain names the server and the cause, and marks what waiting will not cure.
func (s *Store) explain(ses session, err error) error {
	addr, cause := ses.state()
	switch {
	case errors.Is(err, store.ErrConflict), errors.Is(err, store.ErrUnusable):
		return err
	case errors.Is(err, zk.ErrNoAuth), errors.Is(err, zk.ErrAuthFailed), errors.Is(err, zk.ErrInvalidACL):
		ses.denied()
		return fmt.Errorf("%w: ZooKeeper at %s denied access under %s (%w); check the user, the password and the nodes' ACL",
			store.ErrUnusable, addr, s.root, err)
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		if cause != nil {
			return fmt.Errorf("no reply from ZooKeeper at %s (%w): %w", addr, cause, err)
		}
		return fmt.Errorf("no reply from ZooKeeper at %s: %w", addr, err)
	case errors.Is(cause, errNotZooKeeper), storeconf.IsCertificateError(cause):
		return fmt.Errorf("%w: ZooKeeper at %s: %w; check the address and the TLS settings", store.ErrUnusable, addr, cause)
	case cause != nil:
		return fmt.Errorf("cannot reach ZooKeeper at %s: %w", addr, cause)
	}
	return fmt.Errorf("ZooKeeper at %s: %w", addr, err)
}
