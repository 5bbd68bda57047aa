package record

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/text/idtext"
	"github.com/firnid/firn/store"
)

// maxLen leaves room in a value for the notes that are added to settings.
const maxLen = store.MaxValueLen - 1024

// namespaceJSON has the last era's layout and floor at the top, where the
// first release reads them. IDs are strings because JSON tools round large numbers.
type namespaceJSON struct {
	Format   int       `json:"format"`
	Identity string    `json:"identity"`
	Layout   string    `json:"layout"`
	Floor    string    `json:"floor"`
	Change   string    `json:"change,omitempty"`
	Revision int64     `json:"revision,omitempty"`
	Eras     []eraJSON `json:"eras,omitempty"`
	Proposal Proposal  `json:"proposal,omitzero"`
	Retired  bool      `json:"retired,omitempty"`
	Stores   []string  `json:"stores,omitempty"`
	Required bool      `json:"witness_required,omitempty"`
	Native   bool      `json:"witness_native,omitempty"`
	Dropping string    `json:"dropping,omitempty"`
	Dropped  []string  `json:"dropped,omitempty"`

	Store      string `json:"store,omitempty"`
	Lineage    string `json:"lineage,omitempty"`
	LongestTTL int64  `json:"longest_ttl_ms,omitempty"`
	Break      Break  `json:"break,omitzero"`
	Uncovered  Break  `json:"uncovered_break,omitzero"`
	Crowd      Crowd  `json:"crowd,omitzero"`
}

type eraJSON struct {
	Layout       layout.Layout `json:"layout"`
	Above        int64         `json:"above,string"`
	Floor        int64         `json:"floor,string,omitempty"`
	Start        layout.Millis `json:"start_ms,omitempty"`
	Live         bool          `json:"live,omitempty"`
	Reservations []Reservation `json:"reservations,omitempty"`
}

// Encode returns the stored form.
func (n Namespace) Encode() []byte {
	last := n.Last()
	j := namespaceJSON{
		formatFor(n.ExcludesFirstRelease() || n.Leaving()), n.Identity, last.Layout.String(), strconv.FormatInt(last.Floor, 10),
		n.Change, n.Revision, nil, n.Proposal, n.Retired, n.Stores, n.Required, n.Native, n.Dropping, n.Dropped,
		n.Store, n.Lineage, n.LongestTTL.Milliseconds(), n.Break, n.Uncovered, n.Crowd,
	}
	if len(n.Eras) > 1 || len(last.Reservations) > 0 {
		for _, era := range n.Eras {
			if era.Floor == era.Above {
				era.Floor = 0
			}
			j.Eras = append(j.Eras, eraJSON(era))
		}
	}
	return encode(j, n.rest)
}

// CheckSize refuses settings that a store might not hold.
func (s Settings) CheckSize() error {
	if size := len(Namespace{Settings: s}.Encode()); size > maxLen {
		return fmt.Errorf("the namespace's %d eras and their reservations would take %d bytes, and its record holds %d; reserve fewer and larger ranges",
			len(s.Eras), size, maxLen)
	}
	return nil
}

// DecodeNamespace reads the value stored under key.
func DecodeNamespace(key string, value []byte) (Namespace, error) {
	var j namespaceJSON
	rest, err := decode(value, &j)
	if err := checkFormat(j.Format, namespaceFormat, err); err != nil {
		return Namespace{}, unreadable(key, err)
	}
	eras, err := j.eras()
	if err = cmp.Or(err, j.check()); err != nil {
		return Namespace{}, unreadable(key, err)
	}
	return Namespace{
		Settings{j.Identity, j.Revision, eras, j.Change, j.Proposal, j.Retired, orNil(j.Stores), j.Required, j.Native, j.Dropping, orNil(j.Dropped), rest},
		Notes{j.Store, j.Lineage, time.Duration(j.LongestTTL) * time.Millisecond, j.Break, j.Uncovered, j.Crowd},
	}, nil
}

// orNil lets settings be compared whether or not an empty list was written.
func orNil[T string | Reservation](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}

func (j namespaceJSON) check() error {
	const week = 7 * 24 * time.Hour
	switch {
	case j.Identity == "":
		return errors.New("it has no identity")
	case len(j.Stores) > 2 || len(j.Stores) == 2 && j.Stores[0] == j.Stores[1]:
		return errors.New("it does not name two stores")
	case len(j.Dropped) > 0 && len(j.Stores) == 0 || slices.Contains(j.Dropped, ""):
		return errors.New("it has dropped a store, and names none")
	case j.Proposal != Proposal{} && (j.Proposal.Token == "" || j.Proposal.Layout == layout.Layout{}):
		return errors.New("its proposal has no token or no layout")
	case j.Revision < 0 || j.LongestTTL < 0 || j.LongestTTL > week.Milliseconds() || !isTime(j.Proposal.At, j.Break.At, j.Break.Until, j.Uncovered.At, j.Uncovered.Until, j.Crowd.At):
		return errors.New("its revision, its longest TTL or one of its times is out of bounds")
	}
	return nil
}

func (j namespaceJSON) eras() ([]Era, error) {
	l, err := layout.Parse(j.Layout)
	if err != nil {
		return nil, err
	}
	floor, err := idtext.ParseDecimal(j.Floor)
	if err != nil {
		return nil, fmt.Errorf("floor: %w", err)
	}
	if len(j.Eras) == 0 {
		return []Era{{Layout: l, Floor: floor}}, nil
	}
	eras, below := make([]Era, len(j.Eras)), int64(0)
	for i, stored := range j.Eras {
		era := Era(stored)
		era.Floor, era.Reservations = max(era.Floor, era.Above), orNil(era.Reservations)
		if era.Layout == (layout.Layout{}) || era.Above < below || !isTime(era.Start) || i == 0 && (era.Above != 0 || era.Live || era.Start != 0) {
			return nil, fmt.Errorf("era %d has no layout, or is out of order", i+1)
		}
		for _, r := range era.Reservations {
			if r.Workers.Last >= era.Layout.Workers() || !isTime(r.Above, r.Stop, r.Ended) {
				return nil, fmt.Errorf("the reservation of %v is out of bounds", r.Workers)
			}
		}
		eras[i], below = era, era.Floor
	}
	if last := eras[len(eras)-1]; last.Layout != l || last.Floor != floor {
		return nil, errors.New("its layout and floor are not those of its last era")
	}
	return eras, nil
}
