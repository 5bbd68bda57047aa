package service

import (
	"context"
	"errors"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// storeTimeout is how long a call waits for the store before it sends the
// caller to another server.
const storeTimeout = 3 * time.Second

// namespaceRecord is what the service needs of a namespace's own record.
type namespaceRecord struct {
	identity    string
	allowsLanes bool
}

// readNamespace reads one record, where [firn.Inspect] would list every worker too.
func (s *Service) readNamespace(ctx context.Context, name string) (namespaceRecord, error) {
	view, err := replica.New(s.store, replica.Options{
		Host: host.NewSystem(), Name: name, Logger: s.log,
		Timeout: func() time.Duration { return storeTimeout },
	}).Read(ctx)
	if err != nil {
		return namespaceRecord{}, err
	}
	return namespaceRecord{identity: view.Identity, allowsLanes: !view.Last().Layout.SequenceFirst}, nil
}

// incurable reports whether a generator that failed to open would fail for ever.
func incurable(err error) bool {
	if errors.Is(err, replica.ErrMendable) {
		return false
	}
	for _, cause := range []error{
		store.ErrUnusable, firn.ErrLayoutMismatch, firn.ErrBadRecord, firn.ErrNoNamespace, firn.ErrRetired,
		firn.ErrWrongStores,
	} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return false
}

func (s *Service) hasTwoStores() bool { return len(replica.Sides(s.store)) > 1 }
