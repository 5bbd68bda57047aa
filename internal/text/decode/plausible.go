package decode

import (
	"sync"
	"time"

	"github.com/firnid/firn"
)

// firstSnowflakeMilli is Twitter's epoch. No ID of this family is older.
const firstSnowflakeMilli = 1288834974657

// plausible reports whether an ID could have been made at t. A time in the
// first minute of a layout is what a small integer decodes to, and a day's
// grace at the other end allows for wrong clocks.
func plausible(l firn.Layout, t, now time.Time) bool {
	return t.UnixMilli() >= firstSnowflakeMilli &&
		t.After(l.Epoch().Add(time.Minute)) &&
		t.Before(now.Add(24*time.Hour))
}

type preset struct {
	name   string
	layout firn.Layout
}

var presets = sync.OnceValue(func() []preset {
	var all []preset
	for _, name := range firn.Presets() {
		if layout, err := firn.ParseLayout(name); err == nil {
			all = append(all, preset{name, layout})
		}
	}
	return all
})

func plausiblePresets(id firn.ID, now time.Time) []string {
	var names []string
	for _, p := range presets() {
		if fields, err := p.layout.Decode(id); err == nil && plausible(p.layout, fields.Time, now) {
			names = append(names, p.name)
		}
	}
	return names
}
