package service

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/firnid/firn/internal/service/callers"
)

const (
	// Each caller gets 60 lines at once for each kind of event, then one a second.
	auditLinesPerSecond = 1
	auditBurst          = 60
)

// auditLog records who did what. Each caller and kind of event has an allowance
// of its own, so that a flood neither fills the log nor hides anything else.
type auditLog struct {
	log    *slog.Logger
	topics sync.Map // *auditTopic by auditKey
}

type auditKey struct{ caller, event string }

type auditTopic struct {
	lines   *rate.Limiter
	omitted atomic.Uint64
}

func (a *auditLog) record(call Call, event string, details ...slog.Attr) {
	key := auditKey{"(unknown)", event}
	if call.Caller != nil {
		key.caller = call.Caller.Name
	}
	found, ok := a.topics.Load(key)
	if !ok {
		found, _ = a.topics.LoadOrStore(key, &auditTopic{lines: rate.NewLimiter(auditLinesPerSecond, auditBurst)})
	}
	topic := found.(*auditTopic)
	if !topic.lines.Allow() {
		topic.omitted.Add(1)
		return
	}
	origin := []slog.Attr{slog.String("protocol", call.Protocol.String()), slog.String("peer", call.Peer)}
	a.write(key, append(origin, details...)...)
}

func (a *auditLog) write(key auditKey, details ...slog.Attr) {
	a.log.LogAttrs(context.Background(), slog.LevelInfo, "audit",
		append([]slog.Attr{slog.String("event", key.event), slog.String("caller", key.caller)}, details...)...)
}

// summarize says how many lines were left out.
func (a *auditLog) summarize() {
	for key, topic := range a.topics.Range {
		if n := topic.(*auditTopic).omitted.Swap(0); n > 0 {
			a.write(key.(auditKey), slog.Uint64("omitted", n))
		}
	}
}

func (a *auditLog) callersChanged(before, after *callers.Set) {
	if before == after {
		return
	}
	for _, c := range after.All {
		old := before.ByName(c.Name)
		if old == nil {
			a.write(auditKey{c.Name, "caller_added"}, slog.String("rights", c.Summary()))
		} else if old.Summary() != c.Summary() || !slices.Equal(old.TokenSHA256, c.TokenSHA256) {
			a.write(auditKey{c.Name, "caller_changed"}, slog.String("rights", c.Summary()))
		}
	}
	for _, c := range before.All {
		if after.ByName(c.Name) == nil {
			a.write(auditKey{c.Name, "caller_removed"})
		}
	}
}
