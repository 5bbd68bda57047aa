// Package flags holds the flags that firn's commands share, and turns them
// into a generator's configuration and an open store.
package flags

import (
	"cmp"
	"encoding"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/record"
)

// The names of the shared flags.
const (
	Store       = "store"
	Witness     = "witness"
	Namespace   = "namespace"
	MustExist   = "must-exist"
	Node        = "node"
	Layout      = "layout"
	TTL         = "ttl"
	Lanes       = "lanes"
	MaxLanes    = "max-lanes"
	WorkerRange = "worker-range"
	OnOutage    = "on-outage"
	MaxCoast    = "max-coast"
	OnBreak     = "on-break"
	OnClockBack = "on-clock-back"
	MaxWait     = "max-wait"
	MaxBorrow   = "max-borrow"
	MaxSkew     = "max-skew"
)

// The limits of [firn.Config], so that a refusal can name the flag.
const (
	maxLanes = 1024
	minTTL   = 50 * time.Millisecond
	maxTTL   = 24 * time.Hour
)

var clockLimit = duration(time.Nanosecond, 365*24*time.Hour)

// Generator returns the shared flags that matter only to a generator.
func Generator() []string {
	return []string{Node, Layout, TTL, Lanes, MaxLanes, WorkerRange, OnOutage, MaxCoast, OnClockBack, MaxWait, MaxBorrow, MaxSkew}
}

// All returns every shared flag.
func All() []string {
	return slices.Concat([]string{Store, Witness, Namespace, MustExist}, Generator(), []string{OnBreak})
}

// Shared holds the values of one command's shared flags. They are complete
// once the command line is parsed and [ApplyEnv] has run.
type Shared struct {
	cmd        *cobra.Command
	storeURL   string
	witnessURL string
	config     firn.Config
	onBreak    counter.BreakPolicy
}

// Add gives cmd the named shared flags, each bound to its variable. [Store]
// brings [Witness] with it.
func Add(cmd *cobra.Command, names ...string) *Shared {
	s := &Shared{cmd: cmd}
	c, set := &s.config, cmd.Flags()
	if at := slices.Index(names, Store); at >= 0 && !slices.Contains(names, Witness) {
		names = slices.Insert(slices.Clone(names), at+1, Witness)
	}
	for _, name := range names {
		var choices []string
		switch name {
		case Store:
			set.Var(Value(&s.storeURL, "URL", Text), name,
				"local:DIR, etcd://, zookeeper://, postgres://, mysql://, kubernetes:// or s3:// "+
					"(default: this user's local store)")
		case Witness:
			set.Var(Value(&s.witnessURL, "URL", Text), name, "a second store, so that nothing repeats if either loses writes (default: none)")
		case MustExist:
			set.BoolVar(&c.MustExist, name, false, "refuse a missing namespace even in an empty local store")
		case Namespace:
			set.Var(Value(&c.Namespace, "NAME", parseNamespace), name, "the namespace, within which IDs are unique (default: "+record.DefaultNamespace+")")
		case Node:
			set.Var(Value(&c.Node, "NAME", Text), name, "this node's name (default: the host name)")
		case Layout:
			set.Var(Value(&c.Layout, "LAYOUT", firn.ParseLayout), name, "a preset's name or a spec (default: the namespace's, else the default layout, which has no IDs for times before 2026)")
			choices = firn.Presets()
		case TTL:
			set.Var(Value(&c.TTL, "DURATION", ParseTTL), name, "length of a lease (default: 30s; 3s on a local store)")
		case Lanes:
			set.Var(Value(&c.Lanes, "N", Number(1, maxLanes)), name, "workers to hold, which multiplies the rate (default: 1)")
		case MaxLanes:
			set.Var(Value(&c.MaxLanes, "N", Number(1, maxLanes)), name, "take up to this many lanes while saturated (default: --lanes)")
		case OnOutage:
			set.Var(Value(&c.OnOutage, "POLICY", parseText[firn.OutagePolicy]), name, "fence or coast, when the store is out of reach (default: fence)")
			choices = []string{"fence", "coast"}
		case MaxCoast:
			set.Var(Value(&c.MaxCoast, "DURATION", clockLimit), name, "how long coast may go on (default: 24h)")
		case OnBreak:
			set.Var(Value(&s.onBreak, "POLICY", parseText[counter.BreakPolicy]), name,
				"stop, skip or ignore: what counters do when a store with no witness may have lost writes (default: stop)")
			choices = []string{"stop", "skip", "ignore"}
		case WorkerRange:
			set.Var(Value(&c.WorkerRange, "RANGE", firn.ParseWorkerRange), name, "workers that may be claimed, such as 17 or 512-1023 (default: all)")
		case OnClockBack:
			set.Var(Value(&c.OnClockBack, "POLICY", parseText[firn.ClockPolicy]), name, "stop or borrow, when the clock steps back past --max-wait (default: stop)")
			choices = []string{"stop", "borrow"}
		case MaxWait:
			set.Var(Value(&c.MaxWait, "DURATION", clockLimit), name, "largest step back of the clock to wait out (default: 2s)")
		case MaxBorrow:
			set.Var(Value(&c.MaxBorrow, "DURATION", clockLimit), name, "how far borrow may run ahead of the clock (default: 1h)")
		case MaxSkew:
			set.Var(Value(&c.MaxSkew, "DURATION", parseSkew), name, "how far the clock may be ahead of the store's, or off (default: two TTLs)")
		}
		BindEnv(cmd, name)
		Complete(cmd, name, choices...)
	}
	return s
}

// Describe replaces the help of a shared flag that means something special to cmd.
func Describe(cmd *cobra.Command, name, usage string) {
	cmd.Flags().Lookup(name).Usage = usage
	BindEnv(cmd, name)
}

// Complete makes the shell offer the given values for a flag, and no files.
func Complete(cmd *cobra.Command, name string, choices ...string) {
	// This fails only for an unknown flag or a second registration.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// Config returns the generator's configuration, or a usage error.
func (s *Shared) Config() (firn.Config, error) {
	if s.config.OnClockBack != firn.Borrow {
		if err := Refuse(s.cmd, "without --on-clock-back borrow", MaxBorrow); err != nil {
			return s.config, err
		}
	}
	if s.config.OnOutage != firn.Coast {
		if err := Refuse(s.cmd, "without --on-outage coast", MaxCoast); err != nil {
			return s.config, err
		}
	}
	if lanes := cmp.Or(s.config.Lanes, 1); s.config.MaxLanes != 0 && s.config.MaxLanes < lanes {
		return s.config, Usagef("--max-lanes is %d, which is less than --lanes, %d", s.config.MaxLanes, lanes)
	}
	return s.config, Usage(s.config.Validate())
}

// OnBreak returns the counters' policy after a break.
func (s *Shared) OnBreak() counter.BreakPolicy { return s.onBreak }

// MustExist reports whether the namespace may not be created.
func (s *Shared) MustExist() bool { return s.config.MustExist }

// NamespaceNamed reports whether --namespace or FIRN_NAMESPACE named one.
func (s *Shared) NamespaceNamed() bool { return s.config.Namespace != "" }

// Namespace returns the namespace's name, which is never empty.
func (s *Shared) Namespace() string {
	if s.config.Namespace == "" {
		return record.DefaultNamespace
	}
	return s.config.Namespace
}

// SetNamespace names the namespace, for a command that takes it as an argument.
func (s *Shared) SetNamespace(name string) (err error) {
	s.config.Namespace, err = parseNamespace(name)
	return Usage(err)
}

// Layout returns the layout that was named, or the zero Layout.
func (s *Shared) Layout() firn.Layout { return s.config.Layout }

// ParseTTL reads the length of a lease.
func ParseTTL(s string) (time.Duration, error) { return duration(minTTL, maxTTL)(s) }

func parseNamespace(s string) (string, error) { return record.Name("namespace", s) }

func parseText[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](s string) (value T, err error) {
	err = P(&value).UnmarshalText([]byte(s))
	return value, err
}

func parseSkew(s string) (time.Duration, error) {
	if strings.EqualFold(s, "off") {
		return -1, nil
	}
	return clockLimit(s)
}
