package store

import "context"

// Examiner is implemented by a store that can check its own settings and
// account, as `firn doctor` has it do.
type Examiner interface {
	// Examine changes nothing. Its error means that the store could not be asked.
	Examine(ctx context.Context) ([]Finding, error)
}

// LossWarner is implemented by a store that logs a warning if its server is set up to lose writes.
type LossWarner interface {
	// MuteLossWarning ends those warnings. firn.WithWitness calls it on both of
	// its stores, since each makes up for what the other loses.
	MuteLossWarning()
}

// Finding is one thing that an operator should put right.
type Finding struct {
	Kind FindingKind
	// Cause and Remedy are clauses, in lower case and without a full stop.
	Cause, Remedy string
}

// String joins the cause and the remedy.
func (f Finding) String() string { return f.Cause + "; " + f.Remedy }

// FindingKind says what is at stake. Later releases may add kinds.
type FindingKind string

// The kinds of finding.
const (
	// FindingDurability means that acknowledged writes can be lost, so IDs could repeat.
	FindingDurability FindingKind = "durability"
	// FindingRights means that the account may not do all that Firn needs.
	FindingRights FindingKind = "rights"
	// FindingCapacity means that the store is on its way to refusing writes.
	FindingCapacity FindingKind = "capacity"
	// FindingRetention means that the store is set to remove records that Firn still needs.
	FindingRetention FindingKind = "retention"
	// FindingAdvice means that a setting is safe only as long as it is used with care.
	FindingAdvice FindingKind = "advice"
	// FindingUnknown means that something could not be checked, or would go unnoticed.
	FindingUnknown FindingKind = "unknown"
)
