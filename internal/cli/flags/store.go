package flags

import (
	"context"
	"errors"
	"log/slog"

	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/localstore"
	"github.com/firnid/firn/store/storeurl"
)

// StoreNamed reports whether --store or FIRN_STORE named a store.
func (s *Shared) StoreNamed() bool { return s.storeURL != "" }

// StoreURL returns the URL of the store that was named, else of the user's
// local store. It may hold a password.
func (s *Shared) StoreURL() (string, error) {
	if s.StoreNamed() {
		return s.storeURL, nil
	}
	dir, err := localstore.DefaultDir()
	return "local:" + dir, err
}

// OpenStore opens the store at [Shared.StoreURL]. The caller closes it.
func (s *Shared) OpenStore(ctx context.Context, logger *slog.Logger) (store.Store, error) {
	url, err := s.StoreURL()
	if err != nil {
		return nil, err
	}
	st, err := storeurl.Open(ctx, url, storeurl.WithLogger(logger))
	if errors.Is(err, storeurl.ErrBadURL) {
		return nil, Usage(err)
	}
	return st, err
}
