// Package serve is the command `firn serve`.
package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/server"
)

// Options are the settings that have no flag.
type Options struct {
	// Now replaces the generator's wall clock, for fault tests.
	Now func() time.Time
}

// Command returns the command.
func Command(opts Options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve IDs over gRPC, HTTP and the Redis protocol",
		Long: `Serve IDs over gRPC, HTTP and, with --resp, the Redis protocol, with health
checks, metrics and a status page.

With no flags it listens on loopback and uses this user's local store. To listen
beyond loopback, or in Kubernetes, name the store that every server shares.
Beyond loopback it also needs TLS, and tokens or client certificates.

The files that flags name are read again when they change. On SIGTERM or SIGINT
the server goes unready, finishes its calls and releases its workers.`,
		Example: `  firn serve
  curl 'http://127.0.0.1:8470/v1/ids?count=3'

  firn serve --store etcd://etcd-0,etcd-1,etcd-2 --http :8470 --grpc :8471 \
    --tls-cert tls.crt --tls-key tls.key --token-file tokens`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return flags.Usagef("serve takes no arguments; give addresses with --http and --grpc")
			}
			return nil
		},
	}
	s := addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := flags.ApplyEnv(cmd); err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // a second signal ends the process at once
		return run(ctx, s, s.logger(cmd.ErrOrStderr()), opts)
	}
	return cmd
}

func run(ctx context.Context, s *settings, logger *slog.Logger, opts Options) error {
	cfg, err := s.config()
	if err != nil {
		return err
	}
	cfg.Generator.Logger = logger
	cfg.Generator.Now = opts.Now
	if !s.shared.StoreNamed() {
		if err := allowDefaultStore(ctx, s); err != nil {
			return err
		}
	}
	st, err := s.shared.OpenStore(ctx, logger)
	if err != nil {
		return err
	}
	defer st.Close()
	srv, err := server.New(st, cfg)
	if err != nil {
		return err
	}

	var on server.Listeners
	for _, p := range []struct {
		flag, addr string
		listener   *net.Listener
	}{{"http", s.http, &on.HTTP}, {"grpc", s.grpc, &on.GRPC}, {"resp", s.resp, &on.RESP}} {
		if p.addr == off {
			continue
		}
		l, err := net.Listen("tcp", p.addr)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --%s", err, p.flag)
		}
		defer l.Close()
		*p.listener = l
	}
	// The server's live heap is so small that the collector would run every few
	// thousand calls. These untouched pages space its runs out at a fixed cost,
	// where a higher GOGC would multiply the memory of every connection.
	ballast := make([]byte, 8<<20)
	defer runtime.KeepAlive(ballast)
	return withAdvice(srv.Serve(ctx, on))
}

func withAdvice(err error) error {
	switch {
	case errors.Is(err, server.ErrAnonymous):
		return flags.Usagef("%w; give --token-file or --callers, along with --tls-cert and --tls-key, "+
			"or --allow-anonymous if a service mesh decides who may connect", err)
	case errors.Is(err, server.ErrPlaintextTokens):
		return flags.Usagef("%w; give --tls-cert and --tls-key, "+
			"or --allow-plaintext-tokens if a service mesh encrypts the traffic", err)
	}
	return err
}

// allowDefaultStore refuses the default store wherever there is likely to be
// a second server, which would have a store of its own.
func allowDefaultStore(ctx context.Context, s *settings) error {
	const why = "the default store is this host's disk, so a second server would issue the same IDs; "
	if os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		return flags.Usagef("no store is named, and this is Kubernetes: " + why +
			"name a shared one, such as --store kubernetes://NAMESPACE")
	}
	for _, addr := range []string{s.http, s.grpc, s.resp} {
		if addr != off && !isLoopback(ctx, addr) {
			return flags.Usagef("no store is named, and %s is beyond loopback: "+why+
				"name a shared one with --store, or --store local:DIR if this is the only server", addr)
		}
	}
	return nil
}

func isLoopback(ctx context.Context, addr string) bool {
	host, _, _ := net.SplitHostPort(addr) // parseAddress has checked it
	if host == "" {
		return false
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return err == nil && !slices.ContainsFunc(ips, func(ip netip.Addr) bool { return !ip.IsLoopback() })
}
