package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/firstuse"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storeurl"
)

const (
	// storeTimeout bounds a job of a few requests.
	storeTimeout = 10 * time.Second
	// storePatience is how long a command waits for the store in silence.
	storePatience = 2 * time.Second
)

// withStore opens the store, runs a job of a few requests, and closes the store.
func (a *app) withStore(cmd *cobra.Command, shared *flags.Shared, job func(context.Context, store.Store) error) error {
	st, err := shared.OpenStore(cmd.Context(), a.console.logger())
	if err != nil {
		return err
	}
	defer st.Close()
	return a.briefly(cmd.Context(), shared, func(ctx context.Context) error { return job(ctx, st) })
}

// briefly runs a job of a few requests, and says so if the store keeps it waiting.
func (a *app) briefly(ctx context.Context, shared *flags.Shared, job func(context.Context) error) error {
	defer a.noticeWait(shared).Stop()
	return within(ctx, storeTimeout, job)
}

func (a *app) noticeWait(shared *flags.Shared) *time.Timer {
	return time.AfterFunc(storePatience, func() { a.console.say("waiting for the store at " + storeName(shared)) })
}

func within(ctx context.Context, timeout time.Duration, job func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := job(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("gave up after %v: %w", timeout, err)
	}
	return err
}

func (a *app) target(st store.Store, namespace string) admin.Target {
	return admin.Target{Host: host.NewSystem(), Store: st, Namespace: namespace, Logger: a.console.progressLogger()}
}

// change opens the store, and runs a job that changes an existing namespace.
// The job has no deadline, since it may wait for holders or go through a million records.
func (a *app) change(cmd *cobra.Command, shared *flags.Shared, job func(context.Context, admin.Target) error) error {
	st, err := shared.OpenStore(cmd.Context(), a.console.logger())
	if err != nil {
		return err
	}
	defer st.Close()
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	t := a.target(st, shared.Namespace())
	// This also finds out soon if the store is out of reach.
	err = a.briefly(ctx, shared, func(ctx context.Context) error {
		_, _, err := t.Inspect(ctx)
		if !errors.Is(err, firn.ErrNoNamespace) {
			return err
		}
		// Counters of an earlier format may have no namespace yet.
		if counters, _ := t.Counters(ctx); len(counters) > 0 {
			return nil
		}
		return err
	})
	switch {
	case errors.Is(err, firn.ErrNoNamespace):
		return fmt.Errorf("%s: %w", storeName(shared), firstuse.Refusal(ctx, replica.Sides(st), t.Namespace))
	case err != nil:
		return fmt.Errorf("%s: %w", storeName(shared), err)
	}
	return job(ctx, t)
}

// firstStore returns a store without its witness.
func firstStore(st store.Store) store.Store { return replica.Sides(st)[0] }

// storeName returns the URLs of the store and its witness, without their secrets.
func storeName(shared *flags.Shared) string {
	url, _ := shared.StoreURL() // opening the store reports this error
	if witness := shared.WitnessURL(); witness != "" {
		return storeurl.Redact(url) + " with the witness " + storeurl.Redact(witness)
	}
	return storeurl.Redact(url)
}

// inspect reads the namespace, and creates nothing.
func (a *app) inspect(cmd *cobra.Command, shared *flags.Shared) (ns firn.Namespace, err error) {
	err = a.withStore(cmd, shared, func(ctx context.Context, st store.Store) (err error) {
		if ns, err = firn.Inspect(ctx, st, shared.Namespace()); err != nil {
			return fmt.Errorf("%s: %w", storeName(shared), err)
		}
		return nil
	})
	return ns, err
}
