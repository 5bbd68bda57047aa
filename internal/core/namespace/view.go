package namespace

import (
	"time"

	"github.com/firnid/firn/internal/core/record"
)

// View is a namespace as of one read.
type View struct {
	record.Settings
	// Generation changes whenever the settings or the stores in use do.
	Generation int
	// Witnessed says that two stores are in use.
	Witnessed bool
	// StoreIDs are those of the store and the witness, where they are known.
	StoreIDs   [2]string
	LongestTTL time.Duration
	// Break and Uncovered are the latest in either store.
	Break, Uncovered record.Break
	Crowd            record.Crowd
}

// Binding returns the latest break that no witness makes up for.
func (v View) Binding() record.Break {
	if v.Witnessed {
		return v.Uncovered
	}
	return v.Break
}

// BindingFor is Binding for a counter, which a witness covers only once it has been written to both stores.
func (v View) BindingFor(c record.Counter) record.Break {
	if !c.Copied {
		return v.Break
	}
	return v.Binding()
}

// Tag notes in a counter's record, before a write, how many stores that goes to.
func (v View) Tag(c *record.Counter) {
	// A write with an older view must not undo the mark of a witness that is required now.
	c.Witness = v.Witnessed && v.Dropping == "" && (v.Required || c.Witness)
	c.Copied = v.Witnessed && (c.Copied || c.Follows(v.Break))
}
