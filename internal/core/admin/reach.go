package admin

import (
	"fmt"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/layout"
)

// reachable refuses a layout that cannot issue above floor within patience,
// and names layouts that can.
func reachable(l layout.Layout, floor int64, now layout.Millis, patience time.Duration) error {
	if err := l.Covers(now); err != nil {
		return err
	}
	by := now.Add(patience)
	if passes(l, floor, by) {
		return nil
	}
	when := "never passes it"
	if first := l.FirstTickAbove(floor); first <= l.LastTick() {
		when = fmt.Sprintf("passes it only at %v", l.Start(first))
	}
	return fmt.Errorf("every new ID must be above %d, but %s %s; %s",
		floor, l.Describe(), when, alternatives(l, floor, now))
}

// passes reports whether the tick after the one at the time by is clear of floor.
func passes(l layout.Layout, floor int64, by layout.Millis) bool {
	first := l.FirstTickAbove(floor)
	return first <= l.LastTick() && first-1 <= l.TickAt(by)
}

func alternatives(l layout.Layout, floor int64, now layout.Millis) string {
	const day = layout.Millis(24 * time.Hour / time.Millisecond)
	lasts := func(l layout.Layout) bool { return passes(l, floor, now) && l.Epoch <= now && l.End() > now+365*day }
	var ways, presets []string
	if first := l.FirstTickAbove(floor); first <= l.LastTick() {
		earlier := l
		earlier.Epoch = now - (l.Start(first) - l.Epoch)
		earlier.Epoch -= (earlier.Epoch%day + day) % day
		if earlier.Epoch >= layout.MinMillis && lasts(earlier) {
			ways = append(ways, fmt.Sprintf("an earlier epoch, %v, which lasts until %d",
				earlier, earlier.End().Time().Year()))
		}
	}
	for _, p := range layout.Presets {
		if lasts(p.Layout) {
			presets = append(presets, p.Name)
		}
	}
	if len(presets) > 0 {
		ways = append(ways, "one of the presets "+strings.Join(presets, ", "))
	}
	if len(ways) == 0 {
		return "no preset and no epoch leaves a year above it"
	}
	return "use " + strings.Join(ways, ", or ")
}
