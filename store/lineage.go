package store

import "strings"

// SameLineage reports whether two lineages can name the same history. An empty
// one can name any.
//
// A lineage is one or more names of the form KIND:TEXT, with spaces between
// them and the most exact first. The first kind that both have decides. So a
// store can gain a better name without seeming to have been restored, and
// whoever keeps a lineage should replace it with the latest one that is the same.
func SameLineage(a, b string) bool {
	if a == "" || b == "" || a == b {
		return true
	}
	for name := range strings.FieldsSeq(a) {
		kind, _, _ := strings.Cut(name, ":")
		for other := range strings.FieldsSeq(b) {
			if strings.HasPrefix(other, kind+":") {
				return name == other
			}
		}
	}
	return false
}
