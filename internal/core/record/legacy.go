package record

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/text/idtext"
	"github.com/firnid/firn/store"
)

// This file reads formats 1 and 2 as if they were format 3. A field of the type
// json.RawMessage has no meaning any more. It is named so that it is not kept as an unknown one.

func isLegacy(found int) bool { return found == 1 || found == 2 }

type legacyNamespace struct {
	Format   int    `json:"format"`
	Identity string `json:"identity"`
	Revision int64  `json:"revision"`
	// Layout and Floor are the last era's. Eras is left out if that is all there is to say.
	Layout  string      `json:"layout"`
	Floor   string      `json:"floor"`
	Eras    []legacyEra `json:"eras"`
	Retired bool        `json:"retired"`

	// Stores is empty until a witness has joined. The witness then comes first.
	Stores   []string `json:"stores"`
	Required bool     `json:"witness_required"`
	Dropping string   `json:"dropping"`
	Dropped  []string `json:"dropped"`

	Store      string `json:"store"`
	Lineage    string `json:"lineage"`
	LongestTTL int64  `json:"longest_ttl_ms"`
	// Break is the latest, and Uncovered the latest that no witness made up for.
	Break     Break `json:"break"`
	Uncovered Break `json:"uncovered_break"`

	// A change of layout that was under way has not taken effect, and ends here.
	Change   json.RawMessage `json:"change"`
	Proposal json.RawMessage `json:"proposal"`
	Native   json.RawMessage `json:"witness_native"`
	Crowd    json.RawMessage `json:"crowd"`
}

type legacyEra struct {
	eraJSON
	Reservations []struct {
		Reservation
		// Token marks a reservation that was never granted.
		Token string `json:"token"`
	} `json:"reservations"`
}

func decodeLegacyNamespace(value []byte) (namespaceJSON, unknown, error) {
	var old legacyNamespace
	rest, err := decode(value, &old)
	j := namespaceJSON{
		Format: old.Format, Identity: old.Identity, Revision: old.Revision, Retired: old.Retired,
		Lineage: old.Lineage, LongestTTL: old.LongestTTL, Break: old.Break,
		// A store that never had a witness has no ID. Deriving one gives its backups the same.
		Store: cmp.Or(old.Store, derivedID(old.Identity)),
	}
	if err != nil {
		return j, rest, err
	}
	old.convertMembers(&j)
	j.Eras, err = old.convertEras()
	return j, rest, err
}

func derivedID(identity string) string { return "first-" + identity }

// Unnamed reports whether the record is in an earlier format, and from before its store was given an ID.
func (n Namespace) Unnamed() bool { return n.Legacy() && n.Store == derivedID(n.Identity) }

func (old legacyNamespace) convertMembers(j *namespaceJSON) {
	j.Members = []Member{{ID: j.Store}}
	if len(old.Stores) > 0 {
		j.Members = nil
	}
	for _, id := range old.Stores {
		j.Members = append(j.Members, Member{ID: id})
	}
	for _, id := range old.Dropped {
		j.Former = append(j.Former, FormerMember{ID: id})
	}
	// Each store that has been dropped was added first.
	j.Membership = 2 * int64(len(old.Dropped))
	j.Pending = Change{Kind: Upgrade}
	if len(old.Stores) != 2 {
		return
	}

	j.Membership++
	j.Break = old.Uncovered
	switch {
	case old.Dropping != "":
		j.Pending = Change{Kind: DropStore, Store: old.Dropping}
	case !old.Required:
		// Some processes may have lacked the witness, so it has yet to be filled.
		j.Pending = Change{Kind: AddStore, Store: old.Stores[0]}
		j.Members[0].Behind = true
	}
}

func (old legacyNamespace) convertEras() ([]eraJSON, error) {
	l, err := layout.Parse(old.Layout)
	if err != nil {
		return nil, err
	}
	floor, err := idtext.ParseDecimal(old.Floor)
	if err != nil {
		return nil, fmt.Errorf("floor: %w", err)
	}
	if len(old.Eras) == 0 {
		return []eraJSON{{Layout: l, Floor: floor}}, nil
	}
	var eras []eraJSON
	for _, oldEra := range old.Eras {
		era := oldEra.eraJSON
		for _, r := range oldEra.Reservations {
			if r.Token == "" {
				era.Reservations = append(era.Reservations, r.Reservation)
			}
		}
		eras = append(eras, era)
	}
	last := eras[len(eras)-1]
	if last.Layout != l || max(last.Floor, last.Above) != floor {
		return nil, errors.New("its layout and floor are not those of its last era")
	}
	return slices.Clip(eras), nil
}

type legacyWorker struct {
	Format  int             `json:"format"`
	Holder  string          `json:"holder"`
	Node    string          `json:"node"`
	Start   *layout.Millis  `json:"start_ms"`
	Ceiling *layout.Millis  `json:"ceiling_ms"`
	Written *layout.Millis  `json:"written_ms"`
	Traits  Traits          `json:"traits"`
	Past    []Tenure        `json:"past"`
	Frozen  json.RawMessage `json:"frozen"`
}

func decodeLegacyWorker(value []byte) (workerJSON, unknown, error) {
	var old legacyWorker
	rest, err := decode(value, &old)
	return workerJSON{
		Format: old.Format, Holder: old.Holder, Node: old.Node,
		Start: old.Start, Ceiling: old.Ceiling, Written: old.Written,
		Traits: old.Traits, Past: old.Past,
	}, rest, err
}

type legacyCounter struct {
	Format  int    `json:"format"`
	Ceiling string `json:"ceiling"`
	// Stamp is random, and may end in a dash and the time of the break that the counter makes up for.
	Stamp   string     `json:"stamp"`
	Name    string     `json:"name"`
	Strict  bool       `json:"strict"`
	Keys    int        `json:"keys"`
	MaxKeys int        `json:"max_keys"`
	Retired Retirement `json:"retired"`
	Usage   Usage      `json:"usage"`
	Lineage string     `json:"lineage"`
	// Copied says that the last write went to two stores.
	Copied bool `json:"copied"`

	Witness json.RawMessage `json:"witness"`
	Frozen  json.RawMessage `json:"frozen"`
}

func decodeLegacyCounter(value []byte) (counterJSON, unknown, error) {
	var old legacyCounter
	rest, err := decode(value, &old)
	stamp, digits, _ := strings.Cut(old.Stamp, "-")
	after, _ := strconv.ParseInt(digits, 10, 64) // No digits mean no break.
	if old.Retired == "namespace" {
		old.Retired = InUse // The namespace's own record says so.
	}
	return counterJSON{
		Format: old.Format, Ceiling: old.Ceiling, Stamp: stamp, After: layout.Millis(after),
		Name: old.Name, Strict: old.Strict, Keys: old.Keys, MaxKeys: old.MaxKeys,
		Retired: old.Retired, Usage: old.Usage,
	}, rest, err
}

// LegacyDoubt reports whether a counter's record of an earlier format shows a loss
// that its namespace's record does not. In those formats each counter noticed for
// itself. The two values are one store's, whose lineage is given. The namespace may have no record.
func LegacyDoubt(counter, namespace []byte, lineage string) bool {
	var c legacyCounter
	var ns legacyNamespace
	// The caller has read both with the usual functions.
	_, _ = decode(counter, &c)
	_, _ = decode(namespace, &ns)
	if !isLegacy(c.Format) {
		return false
	}
	converted, _, _ := decodeLegacyCounter(counter)
	if len(ns.Stores) < 2 {
		return converted.After >= ns.Break.At && !store.SameLineage(c.Lineage, lineage)
	}
	// The witness has made up for nothing of a counter that it was never given.
	missedBreak := converted.After >= ns.Uncovered.At && converted.After < ns.Break.At
	return !c.Copied && (missedBreak || !store.SameLineage(ns.Lineage, lineage))
}
