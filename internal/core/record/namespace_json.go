package record

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/layout"
)

type namespaceJSON struct {
	Format     int            `json:"format"`
	Identity   string         `json:"identity"`
	Revision   int64          `json:"revision"`
	Members    []Member       `json:"members"`
	Membership int64          `json:"membership,omitempty"`
	Former     []FormerMember `json:"former,omitempty"`
	Pending    Change         `json:"pending,omitzero"`
	Eras       []eraJSON      `json:"eras"`
	Readers    []string       `json:"readers,omitempty"`
	Retired    bool           `json:"retired,omitempty"`
	Break      Break          `json:"break,omitzero"`
	LongestTTL int64          `json:"longest_ttl_ms,omitempty"`
	Store      string         `json:"store"`
	Lineage    string         `json:"lineage,omitempty"`
	SetBack    bool           `json:"set_back,omitempty"`
	Edits      []Edit         `json:"edits"`
}

// eraJSON has IDs as strings, because JSON tools round large numbers.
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
	j := namespaceJSON{
		Format: format, Identity: n.Identity, Revision: n.Revision, Edits: n.Edits,
		Members: n.Members, Membership: n.Membership, Former: n.Former, Pending: n.Pending,
		Retired: n.Retired, Break: n.Break, LongestTTL: n.LongestTTL.Milliseconds(),
		Readers: n.Readers, Store: n.Store, Lineage: n.Lineage, SetBack: n.SetBack,
	}
	for _, era := range n.Eras {
		if era.Floor == era.Above {
			era.Floor = 0
		}
		j.Eras = append(j.Eras, eraJSON(era))
	}
	return encode(j, n.rest)
}

// CheckSize refuses eras and reservations that might leave a store no room for the rest.
func (s Settings) CheckSize() error {
	size := len(Namespace{Settings: Settings{Eras: s.Eras, Readers: s.Readers}}.Encode())
	if size > maxLen {
		return fmt.Errorf("the namespace's %d eras and their reservations would take %d bytes, "+
			"and its record holds %d; "+
			"reserve fewer and larger ranges", len(s.Eras), size, maxLen)
	}
	return nil
}

// DecodeNamespace reads the value stored under key.
func DecodeNamespace(key string, value []byte) (Namespace, error) {
	var j namespaceJSON
	rest, err := decode(value, &j)
	if isLegacy(j.Format) {
		j, rest, err = decodeLegacyNamespace(value)
	} else if err == nil && (len(j.Edits) == 0 || j.Edits[len(j.Edits)-1].Revision != j.Revision) {
		err = errors.New("its edits do not end with its revision")
	}
	if err := checkFormat(j.Format, err); err != nil {
		return Namespace{}, unreadable(key, err)
	}
	n := Namespace{Store: j.Store, Lineage: j.Lineage, SetBack: j.SetBack, Settings: Settings{
		Identity: j.Identity, Revision: j.Revision, Edits: j.Edits,
		Members: j.Members, Membership: j.Membership, Former: orNil(j.Former), Pending: j.Pending,
		Readers: orNil(j.Readers),
		Retired: j.Retired, Break: j.Break, LongestTTL: time.Duration(j.LongestTTL) * time.Millisecond, rest: rest,
	}}
	for _, stored := range j.Eras {
		era := Era(stored)
		era.Floor = max(era.Floor, era.Above)
		era.Reservations = orNil(era.Reservations)
		n.Eras = append(n.Eras, era)
	}
	if j.Store == "" || j.LongestTTL < 0 || j.LongestTTL > maxTTL.Milliseconds() {
		return Namespace{}, unreadable(key, errors.New("it does not name its store, "+
			"or its longest TTL is out of bounds"))
	}
	if err := n.Check(); err != nil {
		return Namespace{}, unreadable(key, err)
	}
	return n, nil
}

// maxTTL is far above any TTL that a store grants.
const maxTTL = 7 * 24 * time.Hour

// Check reports which invariant the settings break, if they break one. It runs
// on all that is read, and before and after each edit.
func (s Settings) Check() error {
	switch {
	case s.Identity == "":
		return errors.New("it has no identity")
	case s.Revision < 0 || s.Membership < 0 || s.LongestTTL < 0 || s.LongestTTL > maxTTL:
		return errors.New("its revision or its longest TTL is out of bounds")
	case !isTime(s.Pending.At, s.Break.At, s.Break.Until, s.Break.Loss.At):
		return errors.New("one of its times is out of bounds")
	case len(s.Members) == 0 || len(s.Members) > 2 || s.HasMember(""):
		return errors.New("it does not name one or two stores")
	case s.Paired() && s.Members[0].ID == s.Members[1].ID:
		return errors.New("it names one store twice")
	}
	if err := s.checkPending(); err != nil {
		return err
	}
	return checkEras(s.Eras)
}

func (s Settings) checkPending() error {
	p := s.Pending
	if slices.ContainsFunc(s.Members, func(m Member) bool { return m.Behind }) && (!s.Paired() || !p.LevelsStores()) {
		return errors.New("a store is behind, and nothing refills it")
	}
	switch p.Kind {
	case NoChange, Refill, Upgrade, StoppedLayout, Reserve:
	case AddStore, DropStore:
		if !s.Paired() || !s.HasMember(p.Store) {
			return errors.New("the store that it adds or drops is not one of two members")
		}
	case LiveLayout:
		if p.Layout == (layout.Layout{}) {
			return errors.New("its live change has no layout")
		}
	default:
		return fmt.Errorf("it has a change of the unknown kind %q: upgrade Firn", p.Kind)
	}
	return nil
}

func checkEras(eras []Era) error {
	if len(eras) == 0 || eras[0].Above != 0 || eras[0].Live || eras[0].Start != 0 {
		return errors.New("it has no first era")
	}
	var below int64
	for i, era := range eras {
		if era.Layout == (layout.Layout{}) || era.Above < below || !isTime(era.Start) {
			return fmt.Errorf("era %d has no layout, or is out of order", i+1)
		}
		for _, r := range era.Reservations {
			if r.Workers.Last >= era.Layout.Workers() || !isTime(r.Above, r.Stop, r.Ended) {
				return fmt.Errorf("the reservation of %v is out of bounds", r.Workers)
			}
		}
		below = era.Floor
	}
	return nil
}
