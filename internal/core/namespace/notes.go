package namespace

import (
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// AssumedTTL stands in where no holder has recorded its own, as the first release does not.
const AssumedTTL = 30 * time.Second

// notes returns what a store's record should say of that store, with a new
// break if its history may have been cut.
func (g *Guard) notes(side int, answers [2]answer, p plan) record.Notes {
	a := answers[side]
	n := a.Notes
	n.Store = p.ids[side]
	if g.vouch != nil {
		g.vouch(&n.Crowd)
	}
	latest := max(answers[0].Break.At, answers[1].Break.At)

	cause := p.loss
	if found := a.reply.Lineage; found != "" && found != n.Lineage {
		if remembered := g.memory.lineages[side]; n.Lineage != "" || remembered != "" && remembered != found {
			cause = sideName(side) + " was restored, or a replica of it was promoted"
		}
		n.Lineage = found
	}
	if cause == "" && g.loss != nil && latest <= g.loss.since {
		cause = g.loss.cause
	}

	n.LongestTTL = max(n.LongestTTL, answers[1-side].LongestTTL)
	longest := max(n.LongestTTL, g.longest)
	if longest == 0 {
		longest = AssumedTTL
	}
	// A tick that has begun counts whole.
	wait := max(longest, g.ttl) + p.settings.Last().Layout.TickLength()
	n.LongestTTL = max(n.LongestTTL, g.ttl)
	switch {
	case cause != "":
		now := a.reply.Now
		if now.IsZero() {
			now = g.opt.Host.Wall()
		}
		at := min(max(layout.At(now), latest+1, g.view.Break.At+1), layout.MaxMillis.Add(-wait))
		n.Break = record.Break{At: at, Until: max(at.Add(wait), n.Break.Until), Cause: cause}
	case g.loss != nil && n.Break.At != 0 && g.longest > a.LongestTTL:
		// Whoever wrote the break did not know of the longest TTL, which was lost too.
		n.Break.Until = max(n.Break.Until, min(n.Break.At.Add(wait), layout.MaxMillis))
	}
	// A witness that is joining or leaving, or that some processes lack, does not have all that was lost.
	joining := p.joins || !p.settings.Required && (answers[0].lone() || answers[1].lone())
	if n.Break != a.Break && (len(p.order) < 2 || joining || !p.settings.Covered() || a.Uncovered.At == n.Break.At) {
		n.Uncovered = n.Break
	}
	return n
}

func sideName(side int) string { return [2]string{"the store", "the witness"}[side] }
