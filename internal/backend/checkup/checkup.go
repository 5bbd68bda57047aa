// Package checkup is how a store tells the firn command what is wrong with its
// settings or its account.
package checkup

import "context"

// Examiner is implemented by a store that can examine itself.
type Examiner interface {
	// Examine changes nothing. Its error means that the store could not be asked.
	Examine(ctx context.Context) ([]Finding, error)
}

// Finding is one thing that an operator should put right.
type Finding struct {
	Kind Kind
	// Cause and Remedy are clauses, in lower case and without a full stop.
	Cause, Remedy string
}

func (f Finding) String() string { return f.Cause + "; " + f.Remedy }

// Kind says what is at stake.
type Kind string

// The kinds of finding.
const (
	// Durability means that acknowledged writes can be lost, so IDs could repeat.
	Durability Kind = "durability"
	// Rights means that the account may not do all that Firn needs.
	Rights Kind = "rights"
	// Capacity means that the store is on its way to refusing writes.
	Capacity Kind = "capacity"
	// Unknown means that something could not be checked, or would go unnoticed.
	Unknown Kind = "unknown"
)
