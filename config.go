package firn

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/lease"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

const (
	defaultTTL       = 30 * time.Second
	minTTL           = 50 * time.Millisecond
	maxTTL           = 24 * time.Hour
	defaultMaxWait   = 2 * time.Second
	defaultMaxBorrow = time.Hour
	maxClockLimit    = 365 * 24 * time.Hour
	maxLanes         = 1024
	defaultMaxCoast  = 24 * time.Hour
	// crowd is the number of records above which a claim no longer lists them all.
	crowd = 128
	// quietFor is how long a lane must have been spare to be given back.
	quietFor = 30 * time.Second
)

// Config is a generator's settings. The zero Config is the safe default.
type Config struct {
	// Namespace names the ID space within the store. IDs of different
	// namespaces can collide. It has up to 63 of a-z, 0-9, '_' and '-', in
	// either case. The default is "default".
	Namespace string

	// MustExist has a missing namespace fail with [ErrNoNamespace] even in an
	// empty local or in-memory store, where it would otherwise be created.
	MustExist bool

	// Node is a hint that brings a restarted process back to its worker, and
	// tells operators who holds what. It need not be unique. It has up to 253
	// bytes. The default is the host name.
	Node string

	// Layout, if set, must be the namespace's, or becomes that of a new one.
	// The zero Layout adopts the namespace's, and creates the default. A live
	// change is refused while a generator that names its layout runs.
	Layout Layout

	// WorkerRange limits the workers to claim. The default is all of them.
	WorkerRange WorkerRange

	// TTL is the length of a lease, from 50 ms to a day. A generator rides out
	// a store outage of a little over half of it, and a crashed generator's
	// worker is lost for all of it. The default is 30 s, or what the store
	// advises (see [store.TTLAdvisor]).
	TTL time.Duration

	// Lanes is how many workers to hold, up to 1,024. Each adds a worker's
	// rate of IDs. Lanes beyond the first are best effort, and need a layout
	// with the worker above the sequence. The default is 1.
	Lanes int

	// MaxLanes, up to 1,024, lets a saturated generator take more lanes, which
	// it gives back within a minute of quiet. It leaves a quarter of the
	// workers free. The default is Lanes.
	MaxLanes int

	// OnOutage says what to do when the store has not renewed the lease.
	OnOutage OutagePolicy

	// MaxCoast is how long [Coast] may go on. The default is a day, and the limit a year.
	MaxCoast time.Duration

	// OnClockBack says what to do when the clock is back by more than MaxWait.
	OnClockBack ClockPolicy

	// MaxWait is the largest step back that calls simply wait out. The
	// default is 2 s, which covers a repeated leap second.
	MaxWait time.Duration

	// MaxBorrow is how far ahead of the clock [Borrow] may issue. The default
	// is an hour. Like MaxWait and MaxSkew, it is at most a year.
	MaxBorrow time.Duration

	// MaxSkew is how far the clock may be ahead of the store's, or of the
	// other holders', so that one bad clock cannot strand a worker in the
	// future. The default is two TTLs. A negative value turns the check off.
	MaxSkew time.Duration

	// OnEvent receives alerts, one at a time and in order, on a goroutine of
	// their own. If it falls 256 events behind, later ones are only logged.
	OnEvent func(Event)

	// Logger receives claims, releases and alerts. The default is [slog.Default].
	Logger *slog.Logger

	// Now replaces the wall clock, for tests, and is then read on every call.
	// It must be safe for concurrent use. If it stands still, a call that
	// needs the next tick waits until it moves.
	Now func() time.Time
}

// Validate reports what [Open] would refuse without asking the store.
func (c Config) Validate() error {
	_, err := c.resolve(nil)
	return err
}

// resolve checks c and fills in the defaults. st may be nil.
func (c Config) resolve(st store.Store) (r lease.Config, err error) {
	r = lease.Config{
		Host: host.NewSystem(), Layout: c.Layout.spec, TTL: cmp.Or(c.TTL, defaultTTL), Lanes: cmp.Or(c.Lanes, 1),
		MaxLanes: cmp.Or(c.MaxLanes, c.Lanes, 1), QuietFor: quietFor, Crowd: crowd, MustExist: c.MustExist,
		News: replica.Process, Outages: lease.ProcessOutages,
		Policy: issue.Policy{
			Borrow:    c.OnClockBack == Borrow,
			MaxWait:   cmp.Or(c.MaxWait, defaultMaxWait),
			MaxBorrow: cmp.Or(c.MaxBorrow, defaultMaxBorrow),
		},
	}
	if advisor, ok := st.(store.TTLAdvisor); ok && c.TTL == 0 {
		r.TTL = cmp.Or(advisor.DefaultTTL(), defaultTTL)
	}
	r.MaxSkew = cmp.Or(c.MaxSkew, 2*r.TTL)
	if c.OnOutage == Coast {
		r.MaxCoast = cmp.Or(c.MaxCoast, defaultMaxCoast)
	}
	if c.Now != nil {
		r.Host, r.ExactWall = withWall{r.Host, c.Now}, true
	}
	if first, last, ok := c.WorkerRange.Limits(); ok {
		r.Range = &layout.Range{First: first, Last: last}
	}
	switch {
	case r.TTL < minTTL || r.TTL > maxTTL:
		return r, fmt.Errorf("the TTL must be from %v to %v, not %v", minTTL, maxTTL, r.TTL)
	case r.Lanes < 1 || r.Lanes > maxLanes:
		return r, fmt.Errorf("there can be 1 to %d lanes, not %d", maxLanes, r.Lanes)
	case r.MaxLanes < r.Lanes || r.MaxLanes > maxLanes:
		return r, fmt.Errorf("the most lanes must be from %d to %d, not %d", r.Lanes, maxLanes, r.MaxLanes)
	case c.OnOutage != Fence && c.OnOutage != Coast:
		return r, fmt.Errorf("unknown outage policy %v: use Fence or Coast", c.OnOutage)
	case c.MaxCoast < 0 || c.MaxCoast > maxClockLimit:
		return r, fmt.Errorf("MaxCoast (%v) must not be negative, and is at most a year", c.MaxCoast)
	case c.OnClockBack != Stop && c.OnClockBack != Borrow:
		return r, fmt.Errorf("unknown clock policy %v: use Stop or Borrow", c.OnClockBack)
	case min(c.MaxWait, c.MaxBorrow) < 0 || max(c.MaxWait, c.MaxBorrow, c.MaxSkew) > maxClockLimit:
		return r, fmt.Errorf("MaxWait (%v) and MaxBorrow (%v) must not be negative, and they and MaxSkew (%v) are at most a year", c.MaxWait, c.MaxBorrow, c.MaxSkew)
	case r.Range != nil && (r.Range.First < 0 || r.Range.First > r.Range.Last):
		return r, fmt.Errorf("the worker range from %d to %d is empty or negative", r.Range.First, r.Range.Last)
	}
	if r.Namespace, err = record.NamespaceName(c.Namespace); err != nil {
		return r, err
	}
	if r.Node, err = record.NodeName(cmp.Or(c.Node, hostName())); err != nil {
		return r, err
	}
	r.Logger = cmp.Or(c.Logger, slog.Default()).With("namespace", r.Namespace, "node", r.Node)
	if r.Layout != (layout.Layout{}) {
		_, err = r.Fit(r.Layout)
	}
	return r, err
}

func hostName() string {
	// The name is only a hint, so its absence is no reason to fail.
	name, _ := os.Hostname()
	return cmp.Or(name, "unknown")
}

// withWall is a host with another wall clock.
type withWall struct {
	host.Host
	now func() time.Time
}

func (h withWall) Wall() time.Time { return h.now() }
