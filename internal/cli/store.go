package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storeurl"
)

const (
	// storeTimeout bounds a job of a few requests.
	storeTimeout = 10 * time.Second
	// storePatience is how long a command waits for the store in silence.
	storePatience = 2 * time.Second
)

// withStore opens the store, runs job within timeout, and closes the store.
func (a *app) withStore(cmd *cobra.Command, shared *flags.Shared, timeout time.Duration, job func(context.Context, store.Store) error) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
	defer cancel()
	notice := time.AfterFunc(storePatience, func() { a.console.say("waiting for the store at " + storeName(shared)) })
	defer notice.Stop()
	st, err := shared.OpenStore(ctx, a.console.logger())
	if err != nil {
		return err
	}
	defer st.Close()
	if err = job(ctx, st); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("gave up after %v: %w", timeout, err)
	}
	return err
}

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
	err = a.withStore(cmd, shared, storeTimeout, func(ctx context.Context, st store.Store) (err error) {
		if ns, err = firn.Inspect(ctx, st, shared.Namespace()); err != nil {
			return fmt.Errorf("%s: %w", storeName(shared), err)
		}
		return nil
	})
	return ns, err
}

// addDecoderFlags adds the flags that [app.decoder] reads.
func addDecoderFlags(cmd *cobra.Command) *flags.Shared {
	shared := flags.Add(cmd, flags.Store, flags.Namespace, flags.Layout)
	flags.Describe(cmd, flags.Store, "take the layout from a namespace in this store; local: is this user's own (default: none)")
	return shared
}

// decoder finds the layout of existing IDs: the one named, else that of the
// namespace if a store is named, else the default. A flag outranks a variable.
func (a *app) decoder(cmd *cobra.Command, shared *flags.Shared) (decode.Decoder, error) {
	d := decode.Decoder{Layout: shared.Layout()}
	typedLayout := cmd.Flags().Changed(flags.Layout)
	typedStore := cmd.Flags().Changed(flags.Store) || cmd.Flags().Changed(flags.Namespace)
	if !shared.StoreNamed() {
		return d, flags.Refuse(cmd, "without --store; --store local: names this user's local store", flags.Namespace, flags.Witness)
	}
	if typedLayout && !typedStore {
		return d, nil
	}
	ns, err := a.inspect(cmd, shared)
	if err != nil {
		return d, err
	}
	if d.Layout != (firn.Layout{}) && d.Layout != ns.Layout && typedLayout == typedStore {
		return d, fmt.Errorf("namespace %q has the layout %s, not %s; name either the store or the layout",
			ns.Name, decode.LayoutName(ns.Layout), decode.LayoutName(d.Layout))
	}
	return decode.Decoder{Layout: ns.Layout, Namespace: &ns}, nil
}
