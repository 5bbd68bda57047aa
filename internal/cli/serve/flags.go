package serve

import (
	"errors"
	"io"
	"log/slog"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/server"
)

// off is the address of a protocol that is not served.
const off = "off"

// settings holds the values of the flags.
type settings struct {
	shared     *flags.Shared
	http, grpc string
	server     server.Config
	logJSON    bool
	logLevel   slog.Level
}

func addFlags(cmd *cobra.Command) *settings {
	s := &settings{shared: flags.Add(cmd, flags.All()...), http: "127.0.0.1:8470", grpc: "127.0.0.1:8471"}
	c := &s.server
	add := func(name string, value pflag.Value, usage string, choices ...string) {
		cmd.Flags().Var(value, name, usage)
		flags.BindEnv(cmd, name)
		if value.Type() != "FILE" {
			flags.Complete(cmd, name, choices...)
		}
	}
	add("http", flags.Value(&s.http, "ADDR", parseAddress), "HOST:PORT for HTTP, or off (default: "+s.http+")")
	add("grpc", flags.Value(&s.grpc, "ADDR", parseAddress), "HOST:PORT for gRPC, or off (default: "+s.grpc+")")
	add("tls-cert", flags.Value(&c.CertFile, "FILE", flags.Text), "PEM certificate chain; turns on TLS")
	add("tls-key", flags.Value(&c.KeyFile, "FILE", flags.Text), "PEM private key of --tls-cert")
	add("tls-client-ca", flags.Value(&c.ClientCAFile, "FILE", flags.Text), "PEM authorities, one of which must have signed each caller's certificate")
	add("token-file", flags.Value(&c.TokenFile, "FILE", flags.Text), "bearer tokens, one a line, one of which each caller must show")
	cmd.Flags().BoolVar(&c.OpenMetrics, "open-metrics", false, "serve /metrics without a token or a client certificate")
	flags.BindEnv(cmd, "open-metrics")
	add("max-count", flags.Value(&c.MaxCount, "N", flags.Number(1, 100_000)), "most IDs in one reply (default: 10000)")
	add("max-connections", flags.Value(&c.MaxConnections, "N", flags.Number(1, math.MaxInt32)), "most open connections for each protocol (default: 10000)")
	add("drain-delay", flags.Value(&c.DrainDelay, "DURATION", durationFrom(0)), "on stopping, how long to keep answering while unready (default: 0s)")
	add("drain-timeout", flags.Value(&c.DrainTimeout, "DURATION", durationFrom(time.Millisecond)), "then, how long to wait for calls in flight (default: 10s)")
	add("log-format", flags.Value(&s.logJSON, "FORMAT", parseLogFormat), "text or json (default: text)", "text", "json")
	add("log-level", flags.Value(&s.logLevel, "LEVEL", parseLogLevel), "debug, info, warn or error (default: info)", "debug", "info", "warn", "error")
	return s
}

func (s *settings) config() (cfg server.Config, err error) {
	cfg = s.server
	switch {
	case s.http == off && s.grpc == off:
		return cfg, flags.Usagef("--http and --grpc are both off, so there is nothing to serve")
	case s.http == s.grpc && !strings.HasSuffix(s.http, ":0"):
		return cfg, flags.Usagef("--http and --grpc are both %s; each needs a port of its own", s.http)
	case (cfg.CertFile == "") != (cfg.KeyFile == ""):
		return cfg, flags.Usagef("TLS needs both --tls-cert and --tls-key")
	case cfg.ClientCAFile != "" && cfg.CertFile == "":
		return cfg, flags.Usagef("--tls-client-ca needs --tls-cert and --tls-key")
	}
	cfg.Generator, err = s.shared.Config()
	return cfg, err
}

func (s *settings) logger(w io.Writer) *slog.Logger {
	opts := &slog.HandlerOptions{Level: s.logLevel}
	if s.logJSON {
		return slog.New(slog.NewJSONHandler(w, opts))
	}
	return slog.New(slog.NewTextHandler(w, opts))
}

func parseAddress(text string) (string, error) {
	if strings.EqualFold(text, off) {
		return off, nil
	}
	host, port, err := net.SplitHostPort(text)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || strings.ContainsAny(host, "/ ") {
		return "", errors.New("want HOST:PORT, :PORT for every interface, or off")
	}
	return text, nil
}

func durationFrom(least time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ToLower(text))
		if err != nil || d < least {
			return 0, errors.New("want a duration with a unit, such as 5s, of at least " + least.String())
		}
		return d, nil
	}
}

func parseLogFormat(text string) (isJSON bool, err error) {
	if isJSON = strings.EqualFold(text, "json"); !isJSON && !strings.EqualFold(text, "text") {
		return false, errors.New("want text or json")
	}
	return isJSON, nil
}

func parseLogLevel(text string) (slog.Level, error) {
	if strings.EqualFold(text, "warning") {
		return slog.LevelWarn, nil
	}
	var level slog.Level
	if level.UnmarshalText([]byte(text)) != nil {
		return 0, errors.New("want debug, info, warn or error")
	}
	return level, nil
}
