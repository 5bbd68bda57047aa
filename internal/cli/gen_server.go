package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/client"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/backend/secretfile"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/service/errcode"
)

// serverFlags say how gen reaches the service.
type serverFlags struct {
	addrs                    []string
	tls, allowPlaintext      bool
	tokenFile, ca, cert, key string
}

var serverAccessFlags = []string{
	"server-token-file", "server-tls", "server-ca", "server-cert", "server-key", "server-allow-plaintext-tokens",
}

// serverSettings returns the shared flags that a server decides for itself.
func serverSettings() []string {
	return slices.DeleteFunc(flags.All(), func(name string) bool { return name == flags.Namespace })
}

func (s *serverFlags) add(cmd *cobra.Command) {
	set := cmd.Flags()
	split := func(list string) ([]string, error) { return strings.Split(list, ","), nil }
	set.Var(flags.Value(&s.addrs, "ADDRS", split), "server",
		"take the IDs from the service at these gRPC addresses, HOST:PORT,HOST:PORT")
	set.Var(flags.Value(&s.tokenFile, "FILE", flags.Text), "server-token-file", "send the first token in this file")
	set.BoolVar(&s.tls, "server-tls", false, "use TLS, trusting the system's authorities")
	set.Var(flags.Value(&s.ca, "FILE", flags.Text), "server-ca", "use TLS, trusting the authorities in this file")
	set.Var(flags.Value(&s.cert, "FILE", flags.Text), "server-cert", "use TLS, with this client certificate")
	set.Var(flags.Value(&s.key, "FILE", flags.Text), "server-key", "the key of the client certificate")
	set.BoolVar(&s.allowPlaintext, "server-allow-plaintext-tokens", false,
		"send the token without TLS beyond loopback, where a service mesh encrypts it")
	flags.BindEnv(cmd, "server")
	flags.BindEnv(cmd, serverAccessFlags...)
	flags.Complete(cmd, "server")
}

func (s *serverFlags) config() (config client.Config, err error) {
	if (s.cert == "") != (s.key == "") {
		return config, flags.Usagef("--server-cert and --server-key go together")
	}
	config.AllowPlaintextTokens = s.allowPlaintext
	if s.tokenFile != "" {
		tokens, err := secretfile.Lines(s.tokenFile)
		if err != nil {
			return config, err
		}
		config.Token = tokens[0]
	}
	if !s.tls && s.ca == "" && s.cert == "" {
		return config, nil
	}
	config.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	if s.ca != "" {
		pem, err := secretfile.Text(s.ca)
		if err != nil {
			return config, err
		}
		config.TLS.RootCAs = x509.NewCertPool()
		if !config.TLS.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return config, fmt.Errorf("%s holds no PEM certificate", s.ca)
		}
	}
	if s.cert != "" {
		cert, certErr := secretfile.Text(s.cert)
		key, keyErr := secretfile.Text(s.key)
		if err := cmp.Or(certErr, keyErr); err != nil {
			return config, err
		}
		pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
		if err != nil {
			return config, fmt.Errorf("%s and %s: %w", s.cert, s.key, err)
		}
		config.TLS.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// explainWrongPort recognises what gRPC makes of an answer in plain HTTP. It has
// no error value for that.
func explainWrongPort(err error) error {
	for _, sign := range []string{"frame too large", "unexpected HTTP status code", "unexpected content-type"} {
		if strings.Contains(err.Error(), sign) {
			return fmt.Errorf("--server: the address answers in HTTP, not gRPC; "+
				"give the server's --grpc address, which has port 8471 by default: %w", err)
		}
	}
	return err
}

// serverUsageError words the client's refusal of its settings in terms of flags.
func serverUsageError(err error) error {
	if errors.Is(err, client.ErrPlaintextToken) {
		return flags.Usagef("--server: %w beyond loopback; add --server-tls or --server-ca, "+
			"or --server-allow-plaintext-tokens if a service mesh encrypts the connection", client.ErrPlaintextToken)
	}
	return flags.Usagef("--server: %w", err)
}

func openServerSource(req *genRequest) (*idSource, error) {
	config, err := req.server.config()
	if err != nil {
		return nil, err
	}
	config.Namespace = req.serverNamespace
	c, err := client.New(req.server.addrs, config)
	if err != nil {
		return nil, serverUsageError(err)
	}
	switch {
	case req.counter != "":
		return serverCounter(req, c), nil
	case req.kind == kindUUID7:
		return newSource(c.FillUUID7, appendTextLines, c.Close), nil
	case req.kind == kindUUID4:
		return newSource(c.FillUUID4, appendTextLines, c.Close), nil
	case req.kind == kindULID:
		return newSource(c.FillULID, appendTextLines, c.Close), nil
	}
	return newSource(c.Fill, appendDecimalLines, c.Close), nil
}

// leaseWithinLimit takes smaller blocks once the server has named this caller's limit.
func leaseWithinLimit(c *client.Client, name string) counter.Source {
	limit := int64(math.MaxInt64)
	return func(ctx context.Context, size int64) (counter.Block, error) {
		block, err := c.LeaseBlock(ctx, name, min(size, limit))
		refusal := errcode.FromGRPC(err)
		if refusal == nil || refusal.Code != errcode.Forbidden || refusal.Limit == 0 {
			return block, err
		}
		limit = int64(refusal.Limit)
		return c.LeaseBlock(ctx, name, min(size, limit))
	}
}
