package flags

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/firnid/firn"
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

// WitnessURL returns the URL of the witness, or "". It may hold a password.
func (s *Shared) WitnessURL() string { return s.witnessURL }

// OpenStore opens the store at [Shared.StoreURL], with its witness if one was
// named. Neither has to be up. The caller closes the result.
func (s *Shared) OpenStore(ctx context.Context, logger *slog.Logger) (store.Store, error) {
	if s.witnessURL != "" && !s.StoreNamed() {
		return nil, Usagef("a witness is named, but no store; give --store too")
	}
	url, err := s.StoreURL()
	if err != nil {
		return nil, err
	}
	st, err := open(ctx, url, logger)
	if err != nil || s.witnessURL == "" {
		return st, err
	}
	witness, err := open(ctx, s.witnessURL, logger)
	if err == nil && s.witnessURL == s.storeURL {
		witness.Close()
		err = Usagef("it is the same as --store; a witness is a second store")
	}
	if err != nil {
		st.Close()
		return nil, fmt.Errorf("--witness: %w", err)
	}
	return firn.WithWitness(st, witness), nil
}

// MakeWitness puts a store in the witness's place, and the other that was named in the store's.
func (s *Shared) MakeWitness(url string) error {
	// An address that is typed again need not have its password.
	same := func(named string) bool { return named != "" && (url == named || url == storeurl.Redact(named)) }
	switch {
	case same(s.storeURL) && s.witnessURL == "":
		return Usagef("that is the only store named; name the one to keep with --store")
	case same(s.storeURL):
		s.storeURL, s.witnessURL = s.witnessURL, s.storeURL
	case s.witnessURL == "":
		s.witnessURL = url
	case !same(s.witnessURL):
		return Usagef("%s is neither the store, %s, nor the witness, %s",
			storeurl.Redact(url), storeurl.Redact(s.storeURL), storeurl.Redact(s.witnessURL))
	}
	return nil
}

// ForgetWitness goes on as if no witness had been named, to drop a dead one.
func (s *Shared) ForgetWitness() { s.witnessURL = "" }

func open(ctx context.Context, url string, logger *slog.Logger) (store.Store, error) {
	st, err := storeurl.Open(ctx, url, storeurl.WithLogger(logger))
	if errors.Is(err, storeurl.ErrBadURL) {
		return nil, Usage(err)
	}
	return st, err
}
