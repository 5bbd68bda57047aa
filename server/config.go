package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/firnid/firn"
)

// Config describes a [Server]. The zero Config serves the default namespace,
// without TLS, to anyone who can connect.
type Config struct {
	// Generator configures the server's generator. Its Namespace, OnEvent and
	// Logger apply to the whole server.
	Generator firn.Config

	// MaxCount is the most IDs in one reply, up to 100,000. The default is 10,000.
	MaxCount int

	// MaxConnections is the most open connections on each listener. The
	// default is 10,000.
	MaxConnections int

	// CertFile and KeyFile turn on TLS. Like the two files below, they are
	// read again every second, and a file that has become unusable leaves
	// its last good content in force.
	CertFile, KeyFile string

	// ClientCAFile makes callers show a certificate that one of the file's
	// authorities signed. The health checks need none.
	ClientCAFile string

	// TokenFile makes callers show one of the file's bearer tokens, which
	// stand one to a line. The health checks need none.
	TokenFile string

	// OpenMetrics serves /metrics without a token or a client certificate.
	OpenMetrics bool

	// DrainDelay is how long a stopping server keeps answering while it
	// reports itself unready, so that load balancers can take notice.
	DrainDelay time.Duration

	// DrainTimeout is how long it then waits for the calls in flight. The
	// default is ten seconds.
	DrainTimeout time.Duration
}

const (
	defaultMaxCount       = 10_000
	largestMaxCount       = 100_000 // as UUIDs, just under gRPC clients' 4 MiB
	defaultMaxConnections = 10_000
	defaultDrainTimeout   = 10 * time.Second

	maxStreamCount   = 1_000_000_000
	defaultBlockSize = 10_000

	maxHeaderBytes       = 16 << 10
	maxRequestBytes      = 4 << 10
	maxCallsOnConnection = 256
	maxBulkStreams       = 256
	requestTimeout       = 10 * time.Second // to shake hands, or to send a request
	idleTimeout          = 2 * time.Minute
)

// resolved checks c and fills in the defaults.
func (c Config) resolved() (Config, error) {
	switch {
	case c.MaxCount < 0 || c.MaxCount > largestMaxCount:
		return c, fmt.Errorf("the most IDs in a reply is set to %d; use 1 to %d", c.MaxCount, largestMaxCount)
	case c.MaxConnections < 0:
		return c, fmt.Errorf("the most connections is set to %d; it cannot be negative", c.MaxConnections)
	case c.DrainDelay < 0 || c.DrainTimeout < 0:
		return c, fmt.Errorf("the drain delay (%v) and timeout (%v) cannot be negative", c.DrainDelay, c.DrainTimeout)
	case (c.CertFile == "") != (c.KeyFile == ""):
		return c, errors.New("TLS needs both a certificate file and a key file")
	case c.ClientCAFile != "" && c.CertFile == "":
		return c, errors.New("a client CA needs TLS; give a certificate file and a key file too")
	}
	c.MaxCount = cmp.Or(c.MaxCount, defaultMaxCount)
	c.MaxConnections = cmp.Or(c.MaxConnections, defaultMaxConnections)
	c.DrainTimeout = cmp.Or(c.DrainTimeout, defaultDrainTimeout)
	c.Generator.Logger = cmp.Or(c.Generator.Logger, slog.Default())
	return c, c.Generator.Validate()
}
