package cli

import (
	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/cli/remote"
)

// addServerFlags lets cmd ask the service in place of a store. It does not read
// FIRN_SERVER, which scripts set for gen while they give cmd a store.
func addServerFlags(cmd *cobra.Command) *serverFlags {
	s := new(serverFlags)
	s.add(cmd)
	f := cmd.Flags().Lookup("server")
	f.Usage, f.Annotations = "ask the service at these gRPC addresses, HOST:PORT,HOST:PORT, in place of a store", nil
	return s
}

// open returns nil if no server was named. The caller closes any other result.
func (s *serverFlags) open(cmd *cobra.Command, shared *flags.Shared) (*remote.Service, error) {
	if s.addrs == nil {
		return nil, flags.Refuse(cmd, "without --server", serverAccessFlags...)
	}
	if err := flags.Refuse(cmd, "with --server, which has its own settings", flags.Store, flags.Witness, flags.Layout, flags.MustExist); err != nil {
		return nil, err
	}
	config, err := s.config()
	if err != nil {
		return nil, err
	}
	if shared.NamespaceNamed() {
		config.Namespace = shared.Namespace()
	}
	service, err := remote.New(s.addrs, config)
	if err != nil {
		return nil, serverUsageError(err)
	}
	return service, nil
}
