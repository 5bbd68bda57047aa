package decode

import (
	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/layout"
)

// firstSnowflakeMilli is Twitter's epoch. No ID of this family is older.
const firstSnowflakeMilli = 1288834974657

// plausible reports whether an ID could have been made at a time. A time in the
// first minute of a layout is what a small integer decodes to, and a day's
// grace at the other end allows for wrong clocks.
func plausible(made, epoch, now layout.Millis) bool {
	const minute, day = 60 * 1000, 24 * 60 * 60 * 1000
	return made >= firstSnowflakeMilli && made > epoch+minute && made < now+day
}

// presetSet has a bit for each of [layout.Presets].
type presetSet uint64

// plausiblePresets returns the presets under which id has a plausible time, but for the one that is excepted.
func plausiblePresets(id firn.ID, now layout.Millis, except string) (set presetSet) {
	for i := range layout.Presets {
		l := &layout.Presets[i].Layout
		tick := layout.Millis(id >> (l.WorkerBits + l.SequenceBits))
		fits := tick>>l.TimeBits == 0
		if fits && plausible(l.Epoch+tick*l.TickMillis, l.Epoch, now) && layout.Presets[i].Name != except {
			set |= 1 << i
		}
	}
	return set
}

func (set presetSet) names() (names []string) {
	for i, preset := range layout.Presets {
		if set&(1<<i) != 0 {
			names = append(names, preset.Name)
		}
	}
	return names
}
