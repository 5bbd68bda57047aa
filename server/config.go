package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service"
)

// Config describes a [Server]. The zero Config serves the default namespace,
// without TLS or credentials, and so only on loopback.
type Config struct {
	// Generator configures the server's generator. Its Namespace, OnEvent and
	// Logger apply to the whole server. Other namespaces get the same settings,
	// but their own layout, and one lane until they need more.
	// The audit log goes to Logger.
	Generator firn.Config

	// OnBreak is what counters do once the store may have lost writes. The
	// default is [counter.Stop].
	OnBreak counter.BreakPolicy

	// Counters names counters of the server's own namespace to warm at start,
	// up to 1,000. The server is not ready before each has a first block. It
	// then stays ready through an outage while they all last, even if its
	// generator is fenced.
	Counters []string

	// CounterReserve, BlockSize and MaxBlockSize are Reserve, BlockSize and
	// MaxBlockSize of [counter.Config], for the IDs that the server holds of
	// every counter.
	CounterReserve          time.Duration
	BlockSize, MaxBlockSize int64

	// MaxCount is the most IDs in one reply, up to 100,000. The default is 10,000.
	MaxCount int

	// MaxBlock is the largest block of a counter that any caller may lease, up
	// to the default of 1,000,000,000.
	MaxBlock int

	// MaxNamespaces is the most namespaces that the server opens, its own
	// included. The default is 256.
	MaxNamespaces int

	// MaxConnections is the most open connections on each listener. The
	// default is 10,000.
	MaxConnections int

	// IdleTimeout is how long a connection may go unused. The default is two
	// minutes, and no limit for the Redis protocol.
	IdleTimeout time.Duration

	// MaxConnectionAge is about how long a connection lasts before its client
	// is asked to reconnect, so that new servers get load. The default is ten
	// minutes, and a negative value means for ever. A Redis client cannot be
	// asked, so by default its connection lasts for ever. With an age set, it
	// is closed in a pause, or else at twice this age.
	MaxConnectionAge time.Duration

	// CertFile and KeyFile turn on TLS. Like the files below, they are read
	// again every second.
	CertFile, KeyFile string

	// ClientCAFile makes callers show a certificate that one of the file's
	// authorities signed. The health checks need none.
	ClientCAFile string

	// TokenFile makes callers show one of the file's bearer tokens, which
	// stand one to a line. The health checks need none.
	TokenFile string

	// CallersFile names callers, by token or client certificate, with their
	// rights and quotas. Only they can use other namespaces than the server's.
	CallersFile string

	// AllowAnonymous lets a server that asks for no credentials listen beyond
	// loopback. It is for a service mesh that decides who may connect. Such
	// callers get blocks of at most 10,000 numbers, and no public IDs.
	AllowAnonymous bool

	// AllowPlaintextTokens lets a server take tokens beyond loopback without TLS. It
	// is for a service mesh that encrypts the traffic.
	AllowPlaintextTokens bool

	// PublicIDKeyFile holds keys of package publicid, with which the server then
	// encodes and decodes public IDs.
	PublicIDKeyFile string

	// LeafRoutes adds Leaf's /api/snowflake/get/KEY and /api/segment/get/KEY.
	LeafRoutes bool

	// GRPCOptions follow the server's own. They suit interceptors and stats
	// handlers, and must not set a tap handle or a codec.
	GRPCOptions []grpc.ServerOption

	// Registerer, if set, also gets the server's firn_ metrics.
	Registerer prometheus.Registerer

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
	defaultMaxCount         = 10_000
	largestMaxCount         = 100_000 // as UUIDs, just under gRPC clients' 4 MiB
	maxWarmCounters         = 1000
	defaultMaxConnections   = 10_000
	defaultDrainTimeout     = 10 * time.Second
	defaultMaxNamespaces    = 256
	defaultIdleTimeout      = 2 * time.Minute
	defaultMaxConnectionAge = 10 * time.Minute
)

// resolved checks c and fills in the defaults.
func (c Config) resolved() (Config, error) {
	switch {
	case c.MaxCount < 0 || c.MaxCount > largestMaxCount:
		return c, fmt.Errorf("the most IDs in a reply is set to %d; use 1 to %d", c.MaxCount, largestMaxCount)
	case c.MaxBlock < 0 || c.MaxBlock > counter.MaxBlockSize:
		return c, fmt.Errorf("the largest block is set to %d; use 1 to %d", c.MaxBlock, counter.MaxBlockSize)
	case len(c.Counters) > maxWarmCounters:
		return c, fmt.Errorf("%d counters are named to be warmed; the limit is %d", len(c.Counters), maxWarmCounters)
	case c.MaxNamespaces < 0:
		return c, fmt.Errorf("the most namespaces is set to %d; it cannot be negative", c.MaxNamespaces)
	case c.IdleTimeout < 0:
		return c, fmt.Errorf("the idle timeout (%v) cannot be negative", c.IdleTimeout)
	case c.MaxConnections < 0:
		return c, fmt.Errorf("the most connections is set to %d; it cannot be negative", c.MaxConnections)
	case c.DrainDelay < 0 || c.DrainTimeout < 0:
		return c, fmt.Errorf("the drain delay (%v) and timeout (%v) cannot be negative", c.DrainDelay, c.DrainTimeout)
	case (c.CertFile == "") != (c.KeyFile == ""):
		return c, errors.New("TLS needs both a certificate file and a key file")
	case c.ClientCAFile != "" && c.CertFile == "":
		return c, errors.New("a client CA needs TLS; give a certificate file and a key file too")
	}
	c.Counters = slices.Clone(c.Counters)
	for i, text := range c.Counters {
		name, err := service.WarmName(text)
		if err != nil {
			return c, err
		}
		c.Counters[i] = name
	}
	slices.Sort(c.Counters)
	c.Counters = slices.Compact(c.Counters)
	c.MaxCount = cmp.Or(c.MaxCount, defaultMaxCount)
	c.MaxConnections = cmp.Or(c.MaxConnections, defaultMaxConnections)
	c.MaxBlock = cmp.Or(c.MaxBlock, counter.MaxBlockSize)
	c.MaxNamespaces = cmp.Or(c.MaxNamespaces, defaultMaxNamespaces)
	c.DrainTimeout = cmp.Or(c.DrainTimeout, defaultDrainTimeout)
	c.Generator.Logger = cmp.Or(c.Generator.Logger, slog.Default())
	return c, cmp.Or(c.Generator.Validate(), c.counter().Validate())
}

func (c Config) counter() counter.Config {
	return counter.Config{
		BlockSize: c.BlockSize, MaxBlockSize: c.MaxBlockSize, Reserve: c.CounterReserve, OnBreak: c.OnBreak,
	}
}
