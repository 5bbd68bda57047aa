package layout

const epoch2026 Millis = 1767225600000

// Default is the layout of a namespace for which none was named.
var Default = Layout{TimeBits: 41, WorkerBits: 10, SequenceBits: 12, TickMillis: 1, Epoch: epoch2026}

// Preset is a layout with a name.
type Preset struct {
	Name   string
	Layout Layout
}

// Presets lists Firn's own layouts, then those of other generators. A store keeps a namespace's bits and never
// a preset's name, so correcting a preset changes no namespace.
var Presets = []Preset{
	{"default", Default},
	{"wide", Layout{TimeBits: 41, WorkerBits: 12, SequenceBits: 10, TickMillis: 1, Epoch: epoch2026}},
	{"js53", Layout{TimeBits: 41, WorkerBits: 6, SequenceBits: 6, TickMillis: 1, Epoch: epoch2026}},
	{"twitter", Layout{TimeBits: 41, WorkerBits: 10, SequenceBits: 12, TickMillis: 1, Epoch: 1288834974657}},
	{"discord", Layout{TimeBits: 42, WorkerBits: 10, SequenceBits: 12, TickMillis: 1, Epoch: 1420070400000}},
	{"instagram", Layout{TimeBits: 41, WorkerBits: 13, SequenceBits: 10, TickMillis: 1, Epoch: 1314220021721}},
	{"sonyflake", Layout{
		TimeBits: 39, WorkerBits: 16, SequenceBits: 8, SequenceFirst: true, TickMillis: 10, Epoch: 1409529600000,
	}},
	{"sonyflake2", Layout{
		TimeBits: 39, WorkerBits: 16, SequenceBits: 8, SequenceFirst: true, TickMillis: 10, Epoch: 1735689600000,
	}},
	{"mastodon", Layout{TimeBits: 48, SequenceBits: 16, TickMillis: 1}},
	{"tsid", Layout{TimeBits: 42, WorkerBits: 10, SequenceBits: 12, TickMillis: 1, Epoch: 1577836800000}},
	// The shifts are those of pgEdge's snowflake.c. An example in its manual has the node below the count.
	{"pgedge", Layout{TimeBits: 41, WorkerBits: 10, SequenceBits: 12, TickMillis: 1, Epoch: 1672531200000}},
	{"unix", Layout{TimeBits: 41, WorkerBits: 10, SequenceBits: 12, TickMillis: 1}},
}

// Names lists the presets' names.
func Names() []string {
	names := make([]string, len(Presets))
	for i, p := range Presets {
		names[i] = p.Name
	}
	return names
}

// Name returns the name of the preset that equals l, or "".
func (l Layout) Name() string {
	for _, p := range Presets {
		if p.Layout == l {
			return p.Name
		}
	}
	return ""
}

// Describe returns the spec, after the preset's name if there is one.
func (l Layout) Describe() string {
	if name := l.Name(); name != "" {
		return name + " (" + l.String() + ")"
	}
	return l.String()
}
