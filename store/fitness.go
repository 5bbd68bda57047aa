package store

import "context"

// ServerNamer is implemented by a store that can tell which server keeps its
// data. Two stores on one server fail and are restored together, so Firn
// refuses to make one the witness of the other.
type ServerNamer interface {
	// ServerID is opaque text. It is the same for every database, table, prefix
	// and address of one server or cluster, and differs between two of them. It
	// is empty if the store cannot tell. It may change when the server restarts,
	// so compare two fresh answers and keep neither.
	ServerID(ctx context.Context) (string, error)
}

// Prober is implemented by a store whose server may only seem to have
// compare-and-swap. Firn calls it before it entrusts a namespace to the store.
type Prober interface {
	// Probe tries racing writes on a key of its own. If the server lets more
	// than one of them win, its error matches [ErrUnusable].
	Probe(ctx context.Context) error
}
