package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/cli/remote"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
)

// A 64-bit ID does not say which layout made it. This file finds the layout for decode, bounds and check, from the
// first of these that there is: a server, a store or a layout that the user named, and then what gen would use.

// addDecoderFlags adds the flags that [app.decoder] reads.
func addDecoderFlags(cmd *cobra.Command) *flags.Shared {
	shared := flags.Add(cmd, flags.Store, flags.Namespace, flags.Layout)
	flags.Describe(cmd, flags.Store, "take the layouts from a namespace in this store (default: the one that gen uses)")
	flags.Describe(cmd, flags.Layout, "a preset's name or a spec (default: the namespace's)")
	return shared
}

// decoder returns the layouts of the named store, else the named layout, else those of the local store.
// A flag outranks a variable.
func (a *app) decoder(cmd *cobra.Command, shared *flags.Shared) (decode.Decoder, error) {
	layout := shared.Layout()
	layoutNamed, layoutTyped := layout != firn.Layout{}, cmd.Flags().Changed(flags.Layout)
	storeTyped := cmd.Flags().Changed(flags.Store) || cmd.Flags().Changed(flags.Namespace)
	if layoutNamed && !storeTyped && (layoutTyped || !shared.StoreNamed()) {
		return decode.Decoder{Layout: layout}, nil
	}
	ns, err := a.inspect(cmd, shared)
	if err != nil && !shared.StoreNamed() && !storeTyped && !flags.IsUsage(err) {
		if !errors.Is(err, firn.ErrNoNamespace) {
			a.console.say("the local store cannot give the layout: " + err.Error())
		}
		return decode.Decoder{Guess: true}, nil
	}
	if err != nil {
		return decode.Decoder{}, err
	}
	used := slices.ContainsFunc(ns.Eras, func(era firn.Era) bool { return era.Layout == layout })
	if layoutNamed && !used && layoutTyped == storeTyped {
		return decode.Decoder{}, fmt.Errorf("namespace %q has the layout %s, not %s; "+
			"name either the store or the layout",
			ns.Name, decode.LayoutName(ns.Layout), decode.LayoutName(layout))
	}
	// The IDs may come from anywhere, so a store that nobody named speaks only for those that it made.
	return decode.Decoder{Namespace: &ns, Guess: !shared.StoreNamed() && !storeTyped}, nil
}

// openLayoutServer returns the server that was named, or else the one that gen would use, or nil.
// The caller closes it.
func openLayoutServer(cmd *cobra.Command, server *serverFlags, shared *flags.Shared) (*remote.Service, error) {
	addrs := human.Trim(os.Getenv("FIRN_SERVER"))
	if server.addrs != nil || addrs == "" || shared.StoreNamed() || shared.Layout() != (firn.Layout{}) {
		return server.open(cmd, shared)
	}
	if err := cmd.Flags().Lookup("server").Value.Set(addrs); err != nil {
		return nil, flags.Usagef("FIRN_SERVER: %w", err)
	}
	config, err := server.config()
	if err != nil {
		return nil, err
	}
	if cmd.Flags().Changed(flags.Namespace) { // As in gen, FIRN_NAMESPACE goes with FIRN_STORE.
		config.Namespace = shared.Namespace()
	}
	service, err := remote.New(server.addrs, config)
	if err != nil {
		return nil, serverUsageError(err)
	}
	return service, nil
}

// serverDecoder returns the layouts of a server's namespace.
func serverDecoder(ctx context.Context, service *remote.Service) (decode.Decoder, error) {
	ns, err := service.Namespace(ctx)
	if err != nil {
		return decode.Decoder{}, explainWrongPort(err)
	}
	return decode.Decoder{Namespace: &ns}, nil
}

// layoutNames names the layouts at the two ends of a range of IDs.
func layoutNames(first, last firn.Layout) string {
	if first == last {
		return decode.LayoutName(first)
	}
	return decode.LayoutName(first) + " then " + decode.LayoutName(last)
}
