// Package decode recognises an ID of any kind and tells what is in it.
package decode

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/layout"
)

// TimeFormat is RFC 3339 with milliseconds, for times in UTC.
const TimeFormat = "2006-01-02T15:04:05.000Z07:00"

// Result is what an ID holds. Its JSON is the object of `firn decode --json`.
type Result struct {
	// ID is the ID in its usual spelling.
	ID string
	// Kind is as [ID.Kind] returns it.
	Kind string
	// Time is zero for a kind that has none.
	Time time.Time
	// UUID is the UUID in a TypeID.
	UUID string

	// The rest is set for KindSnowflake only.

	Worker, Sequence int
	// Public is the public ID that was given for ID, if one was.
	Public string
	// Layout is the preset's name, or else the spec.
	Layout string
	// Node is the node whose recorded window covers the ID, if there is one.
	Node string
	// Implausible says that Time is unlikely to be when the ID was made.
	Implausible bool
	// Guessed says that nothing shows Layout to be the ID's.
	Guessed bool
	// PlausibleLayouts names the other presets that give a likely time, if Implausible or Guessed is set.
	PlausibleLayouts []string
}

// Decoder decodes IDs. The zero Decoder uses the default layout.
type Decoder struct {
	// Layout is for every ID, unless there are eras.
	Layout firn.Layout
	// Eras, if set, give each ID the layout of its own era.
	Eras firn.Eras
	// Namespace, if set, is searched for the node that issued an ID. Its eras
	// apply if Eras is empty.
	Namespace *firn.Namespace
	// Guess says that nobody named the layout. Then it is certain only for an ID that Namespace has a record of.
	Guess bool
	// Now is the time that plausibility is judged by; zero means the present.
	Now time.Time
	// Keys, if set, let Parse and Text read public IDs. That tells what a public
	// ID hides, so set them only for a reader who may know.
	Keys *Keyring

	index *index
}

func (d *Decoder) eras() firn.Eras {
	if len(d.Eras) == 0 && d.Namespace != nil {
		return d.Namespace.Eras
	}
	return d.Eras
}

// LayoutOf returns the layout that id is read with.
func (d *Decoder) LayoutOf(id firn.ID) firn.Layout {
	if eras := d.eras(); len(eras) > 0 {
		return eras.Of(id).Layout
	}
	return d.Layout
}

// LayoutAt returns the layout of the IDs that were made at a time.
func (d *Decoder) LayoutAt(t time.Time) firn.Layout {
	for i, era := range slices.Backward(d.eras()) {
		if i == 0 || t.Truncate(time.Millisecond).After(era.Start) {
			return era.Layout
		}
	}
	return d.Layout
}

// Bounds is [firn.Layout.Bounds], across the eras if there are any.
func (d *Decoder) Bounds(from, to time.Time) (lowest, highest firn.ID, err error) {
	if eras := d.eras(); len(eras) > 0 {
		return eras.Bounds(from, to)
	}
	return d.Layout.Bounds(from, to)
}

// Parse is the package's [Parse], which with Keys also turns a public ID into
// the 64-bit ID behind it.
func (d *Decoder) Parse(text []byte) (ID, error) {
	id, err := Parse(text)
	if d.Keys == nil || !errors.Is(err, ErrNeedsKeys) {
		return id, err
	}
	public, _ := AsPublic(text)
	n, err := d.Keys.Decode(public)
	return ID{Hi: uint64(n), text: public}, err
}

// Text parses and decodes one ID.
func (d *Decoder) Text(text string) (Result, error) {
	id, err := d.Parse([]byte(text))
	if err != nil {
		return Result{}, err
	}
	return d.Decode(id)
}

// Decode returns what id holds. It fails for a 64-bit ID that has more bits
// than the layout.
func (d *Decoder) Decode(id ID) (Result, error) {
	r := Result{ID: id.String(), Kind: id.Kind()}
	if id.Form != Int64 {
		r.Time = id.Time()
		if id.Form == TypeID {
			r.UUID = id.asUUID().String()
		}
		return r, nil
	}
	n := id.Int64()
	l := d.LayoutOf(n)
	fields, err := l.Decode(n)
	if err != nil {
		if names := plausiblePresets(n, d.now(layout.MaxMillis), "").names(); names != nil {
			err = fmt.Errorf("%w; it would be plausible under %s", err, strings.Join(names, ", "))
		}
		return Result{}, err
	}
	r.Time, r.Worker, r.Sequence = fields.Time.UTC(), fields.Worker, fields.Sequence
	r.Layout, r.Public = LayoutName(l), id.text
	if claim, ok := d.issuer(n, fields.Worker); ok {
		r.Node = claim.Node
		return r, nil
	}
	r.Guessed = d.Guess
	made := layout.At(fields.Time)
	now := d.now(made)
	r.Implausible = !plausible(made, layout.At(l.Epoch()), now)
	if r.Guessed || r.Implausible {
		r.PlausibleLayouts = d.namesOf(plausiblePresets(n, now, r.Layout))
	}
	return r, nil
}

// LayoutName returns the name of l's preset, or else its spec.
func LayoutName(l firn.Layout) string {
	if name := l.Name(); name != "" {
		return name
	}
	return l.String()
}

// MarshalJSON implements [json.Marshaler].
func (r Result) MarshalJSON() ([]byte, error) { return r.AppendJSON(nil), nil }

// AppendJSON appends r as one JSON object. Unlike encoding/json it allocates nothing, which a long log needs.
func (r Result) AppendJSON(b []byte) []byte {
	b = appendString(append(b, `{"id":`...), r.ID)
	b = appendString(append(b, `,"kind":`...), r.Kind)
	if !r.Time.IsZero() {
		b = append(AppendTime(append(b, `,"time":"`...), r.Time), '"')
	}
	if r.Kind == KindSnowflake {
		b = strconv.AppendInt(append(b, `,"worker":`...), int64(r.Worker), 10)
		b = strconv.AppendInt(append(b, `,"sequence":`...), int64(r.Sequence), 10)
		b = appendString(append(b, `,"layout":`...), r.Layout)
	}
	if r.UUID != "" {
		b = appendString(append(b, `,"uuid":`...), r.UUID)
	}
	if r.Public != "" {
		b = appendString(append(b, `,"public_id":`...), r.Public)
	}
	if r.Node != "" {
		b = appendString(append(b, `,"node":`...), r.Node)
	}
	if r.Guessed {
		b = append(b, `,"guessed":true`...)
	}
	if r.Implausible {
		b = append(b, `,"implausible":true`...)
	}
	if r.Guessed || r.Implausible {
		b = append(b, `,"plausible_layouts":[`...)
		for i, name := range r.PlausibleLayouts {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendString(b, name)
		}
		b = append(b, ']')
	}
	return append(b, '}')
}

// AppendTime appends t in UTC, in [TimeFormat].
func AppendTime(b []byte, t time.Time) []byte {
	// Package time has a fast path for this format alone.
	b = t.UTC().AppendFormat(b, time.RFC3339)
	ms := t.Nanosecond() / 1e6
	return append(b[:len(b)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z')
}

func appendString(b []byte, s string) []byte {
	for i := range len(s) {
		c := s[i]
		if c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			quoted, _ := json.Marshal(s) // a string always marshals
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), s...), '"')
}
