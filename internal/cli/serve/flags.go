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
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/server"
)

// off is the address of a protocol that is not served.
const off = "off"

// settings holds the values of the flags.
type settings struct {
	shared           *flags.Shared
	http, grpc, resp string
	server           server.Config
	logJSON          bool
	logLevel         slog.Level
}

func addFlags(cmd *cobra.Command) *settings {
	s := &settings{shared: flags.Add(cmd, flags.All()...), http: "127.0.0.1:8470", grpc: "127.0.0.1:8471", resp: off}
	c := &s.server
	add := func(name string, value pflag.Value, usage string, choices ...string) {
		cmd.Flags().Var(value, name, usage)
		flags.BindEnv(cmd, name)
		if value.Type() != "FILE" {
			flags.Complete(cmd, name, choices...)
		}
	}
	addSwitch := func(name string, on *bool, usage string) {
		cmd.Flags().BoolVar(on, name, false, usage)
		flags.BindEnv(cmd, name)
	}
	add("http", flags.Value(&s.http, "ADDR", parseAddress), "HOST:PORT for HTTP, or off (default: "+s.http+")")
	add("grpc", flags.Value(&s.grpc, "ADDR", parseAddress), "HOST:PORT for gRPC, or off (default: "+s.grpc+")")
	add("resp", flags.Value(&s.resp, "ADDR", parseAddress), "HOST:PORT for the Redis protocol, or off (default: off)")
	addSwitch("leaf-routes", &c.LeafRoutes, "also answer Leaf's /api/snowflake/get/KEY and /api/segment/get/KEY")
	add("tls-cert", flags.Value(&c.CertFile, "FILE", flags.Text), "PEM certificate chain; turns on TLS")
	add("tls-key", flags.Value(&c.KeyFile, "FILE", flags.Text), "PEM private key of --tls-cert")
	add("tls-client-ca", flags.Value(&c.ClientCAFile, "FILE", flags.Text),
		"PEM authorities, one of which must have signed each caller's certificate")
	add("token-file", flags.Value(&c.TokenFile, "FILE", flags.Text),
		"bearer tokens, one a line, one of which each caller must show")
	add("callers", flags.Value(&c.CallersFile, "FILE", flags.Text),
		"named callers, with their rights and quotas; see firn callers")
	// Not FIRN_PUBLIC_KEY_FILE: keys that were set for `firn public` must not be served unasked.
	add("public-id-keys", flags.Value(&c.PublicIDKeyFile, "FILE", flags.Text),
		"keys with which to encode and decode public IDs")
	addSwitch("open-metrics", &c.OpenMetrics, "serve /metrics without a token or a client certificate")
	addSwitch("allow-anonymous", &c.AllowAnonymous, "listen beyond loopback without credentials, behind a service mesh")
	addSwitch("allow-plaintext-tokens", &c.AllowPlaintextTokens,
		"take tokens beyond loopback without TLS, behind a service mesh")
	add("counters", flags.Value(&c.Counters, "NAME,...", parseCounters),
		"counters to warm at start; the server is ready while they last")
	add("counter-reserve", flags.Value(&c.CounterReserve, "DURATION", parseReserve),
		"how long an outage each counter's numbers in hand should outlast (default: none)")
	blockSize := flags.Number[int64](1, counter.MaxBlockSize)
	add("block-size", flags.Value(&c.BlockSize, "N", blockSize),
		"smallest block that the server takes of a counter (default: 10; 10000 with --counter-reserve)")
	add("max-block-size", flags.Value(&c.MaxBlockSize, "N", blockSize),
		"largest block that the server takes of a counter (default: 1000000; 100000000 with --counter-reserve)")
	add("max-count", flags.Value(&c.MaxCount, "N", flags.Number(1, 100_000)), "most IDs in one reply (default: 10000)")
	add("max-connections", flags.Value(&c.MaxConnections, "N", flags.Number(1, math.MaxInt32)),
		"most open connections for each protocol (default: 10000)")
	add("max-block", flags.Value(&c.MaxBlock, "N", flags.Number(1, counter.MaxBlockSize)),
		"largest block of a counter that a caller may ask for (default: 1000000000)")
	add("max-namespaces", flags.Value(&c.MaxNamespaces, "N", flags.Number(1, math.MaxInt32)),
		"most namespaces to open (default: 256)")
	add("idle-timeout", flags.Value(&c.IdleTimeout, "DURATION", durationFrom(time.Second)),
		"how long a connection may go unused (default: 2m; no limit for Redis clients)")
	add("max-connection-age", flags.Value(&c.MaxConnectionAge, "DURATION", parseAge),
		"when to have a client reconnect, or off (default: 10m; off for Redis clients)")
	add("drain-delay", flags.Value(&c.DrainDelay, "DURATION", durationFrom(0)),
		"on stopping, how long to keep answering while unready (default: 0s)")
	add("drain-timeout", flags.Value(&c.DrainTimeout, "DURATION", durationFrom(time.Millisecond)),
		"after --drain-delay, how long to wait for calls in flight (default: 10s)")
	add("log-format", flags.Value(&s.logJSON, "FORMAT", parseLogFormat),
		"text or json (default: text)", "text", "json")
	add("log-level", flags.Value(&s.logLevel, "LEVEL", parseLogLevel),
		"debug, info, warn or error (default: info)", "debug", "info", "warn", "error")
	return s
}

func (s *settings) config() (cfg server.Config, err error) {
	cfg = s.server
	switch {
	case s.http == off && s.grpc == off && s.resp == off:
		return cfg, flags.Usagef("--http and --grpc are both off, so there is nothing to serve")
	case clash(s.resp, s.http), clash(s.resp, s.grpc):
		return cfg, flags.Usagef("--resp is %s, as another protocol is; each needs a port of its own", s.resp)
	case clash(s.http, s.grpc):
		return cfg, flags.Usagef("--http and --grpc are both %s; each needs a port of its own", s.http)
	case cfg.MaxBlockSize != 0 && cfg.BlockSize > cfg.MaxBlockSize:
		return cfg, flags.Usagef("--block-size is %d, which is more than --max-block-size, %d",
			cfg.BlockSize, cfg.MaxBlockSize)
	case (cfg.CertFile == "") != (cfg.KeyFile == ""):
		return cfg, flags.Usagef("TLS needs both --tls-cert and --tls-key")
	case cfg.ClientCAFile != "" && cfg.CertFile == "":
		return cfg, flags.Usagef("--tls-client-ca needs --tls-cert and --tls-key")
	}
	cfg.OnBreak = s.shared.OnBreak()
	cfg.Generator, err = s.shared.Config()
	return cfg, err
}

func clash(a, b string) bool { return a == b && a != off && !strings.HasSuffix(a, ":0") }

func (s *settings) logger(w io.Writer) *slog.Logger {
	opts := &slog.HandlerOptions{Level: s.logLevel}
	if s.logJSON {
		opts.ReplaceAttr = durationAsText
		return slog.New(slog.NewJSONHandler(w, opts))
	}
	return slog.New(slog.NewTextHandler(w, opts))
}

// durationAsText writes 30s where JSON would have 30000000000.
func durationAsText(_ []string, a slog.Attr) slog.Attr {
	if a.Value.Kind() == slog.KindDuration {
		return slog.String(a.Key, a.Value.Duration().String())
	}
	return a
}

func parseCounters(text string) (names []string, err error) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		name, err := service.WarmName(word)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	if names == nil {
		return nil, errors.New("want names with commas between them")
	}
	return names, nil
}

func parseReserve(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || d == 0 || (counter.Config{Reserve: d}).Validate() != nil {
		return 0, errors.New("want a duration with a unit, such as 10m, from 1s to 720h")
	}
	return d, nil
}

func parseAge(text string) (time.Duration, error) {
	if strings.EqualFold(text, off) {
		return -1, nil
	}
	return durationFrom(time.Second)(text)
}

func parseAddress(text string) (string, error) {
	if strings.EqualFold(text, off) {
		return off, nil
	}
	host, port, err := net.SplitHostPort(text)
	_, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || strings.ContainsAny(host, "/ ") {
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
	isJSON = strings.EqualFold(text, "json")
	if !isJSON && !strings.EqualFold(text, "text") {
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
