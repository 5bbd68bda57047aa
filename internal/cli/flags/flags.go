// Package flags holds the flags that firn's commands share, and turns them
// into a generator's configuration and an open store.
package flags

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/record"
)

// The names of the shared flags.
const (
	Store       = "store"
	Namespace   = "namespace"
	Node        = "node"
	Layout      = "layout"
	TTL         = "ttl"
	Lanes       = "lanes"
	WorkerRange = "worker-range"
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
	return []string{Node, Layout, TTL, Lanes, WorkerRange, OnClockBack, MaxWait, MaxBorrow, MaxSkew}
}

// All returns every shared flag.
func All() []string {
	return append([]string{Store, Namespace}, Generator()...)
}

// Shared holds the values of one command's shared flags. They are complete
// once the command line is parsed and [ApplyEnv] has run.
type Shared struct {
	cmd      *cobra.Command
	storeURL string
	config   firn.Config
}

// Add gives cmd the named shared flags, each bound to its variable.
func Add(cmd *cobra.Command, names ...string) *Shared {
	s := &Shared{cmd: cmd}
	c, set := &s.config, cmd.Flags()
	for _, name := range names {
		var choices []string
		switch name {
		case Store:
			set.Var(Value(&s.storeURL, "URL", Text), name,
				"local:DIR, etcd://, zookeeper://, postgres://, mysql:// or kubernetes:// (default: this user's local store)")
		case Namespace:
			set.Var(Value(&c.Namespace, "NAME", parseNamespace), name, "the ID space within the store (default: "+record.DefaultNamespace+")")
		case Node:
			set.Var(Value(&c.Node, "NAME", Text), name, "this node's name (default: the host name)")
		case Layout:
			set.Var(Value(&c.Layout, "LAYOUT", firn.ParseLayout), name, "a preset's name or a spec (default: the namespace's, else the default layout)")
			choices = firn.Presets()
		case TTL:
			set.Var(Value(&c.TTL, "DURATION", duration(minTTL, maxTTL)), name, "length of a lease (default: 30s; 3s on a local store)")
		case Lanes:
			set.Var(Value(&c.Lanes, "N", Number(1, maxLanes)), name, "workers to hold, which multiplies the rate (default: 1)")
		case WorkerRange:
			set.Var(Value(&c.WorkerRange, "RANGE", firn.ParseWorkerRange), name, "workers that may be claimed, such as 17 or 512-1023 (default: all)")
		case OnClockBack:
			set.Var(Value(&c.OnClockBack, "POLICY", parsePolicy), name, "stop or borrow, when the clock steps back past --max-wait (default: stop)")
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
	return s.config, Usage(s.config.Validate())
}

// Namespace returns the namespace's name, which is never empty.
func (s *Shared) Namespace() string {
	if s.config.Namespace == "" {
		return record.DefaultNamespace
	}
	return s.config.Namespace
}

// Layout returns the layout that was named, or the zero Layout.
func (s *Shared) Layout() firn.Layout { return s.config.Layout }

func parseNamespace(s string) (string, error) { return record.Name("namespace", s) }

func parsePolicy(s string) (firn.ClockPolicy, error) {
	var policy firn.ClockPolicy
	err := policy.UnmarshalText([]byte(strings.ToLower(s)))
	return policy, err
}

func parseSkew(s string) (time.Duration, error) {
	if strings.EqualFold(s, "off") {
		return -1, nil
	}
	return clockLimit(s)
}
