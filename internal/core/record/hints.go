package record

import (
	"encoding/json"

	"github.com/firnid/firn/internal/core/layout"
)

// Hints spare a claim from listing every worker once there are many. Nothing
// repeats if they are wrong or lost. They are zero until then.
type Hints struct {
	// At is a recent time on a clock that has been checked against the others.
	At layout.Millis `json:"at_ms"`
	// Held is how many workers were held when they were last counted.
	Held int `json:"held"`
}

type hintsJSON struct {
	Format int `json:"format"`
	Hints
}

// Encode returns the stored form.
func (h Hints) Encode() []byte {
	value, _ := json.Marshal(hintsJSON{format, h}) // Integers cannot fail.
	return value
}

// DecodeHints takes a value that it cannot read for no hints.
func DecodeHints(value []byte) Hints {
	var j hintsJSON
	if json.Unmarshal(value, &j) != nil || !isTime(j.At) {
		return Hints{}
	}
	return j.Hints
}
