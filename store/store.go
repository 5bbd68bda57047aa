// Package store defines what Firn needs from a database: a small versioned
// key-value store whose keys can be held for a time.
//
// A store knows nothing of workers, ceilings or counters. To write one,
// implement [Store] and pass the suite in package storetest.
package store

import (
	"context"
	"errors"
	"time"
)

// Store is a versioned key-value store with leases. Its methods are safe for
// concurrent use and return promptly once their context ends, with an error
// that matches the context's.
//
// Reads are linearizable: they reflect every write that was acknowledged
// before the read began. An acknowledged write survives a crash.
//
// This interface will not gain methods. Its requests and results may gain
// fields, whose zero values keep today's meaning.
type Store interface {
	// Get reads one key. An absent key is not an error: its entry has the
	// zero Version.
	Get(ctx context.Context, req GetRequest) (GetResult, error)

	// List reads the keys directly below a prefix, in any order.
	List(ctx context.Context, req ListRequest) (ListResult, error)

	// Swap writes a key if it still has the given version, and otherwise
	// returns [ErrConflict]. After any error the caller must read the key to
	// learn what happened: the write may have landed, or may land later.
	Swap(ctx context.Context, req SwapRequest) (SwapResult, error)

	// Close frees what the store opened itself. A client or pool that the
	// caller supplied stays open.
	Close() error
}

// TTLAdvisor is implemented by a store that suits another lease length than
// Firn's default. It applies when the caller names no TTL. Zero is no advice.
type TTLAdvisor interface {
	DefaultTTL() time.Duration
}

// RootLister is implemented by a store that can say what it holds at the top.
type RootLister interface {
	// Roots returns the first segment of every key, each once, in any order.
	Roots(ctx context.Context) ([]string, error)
}

var (
	// ErrConflict reports that a key did not have the version that a swap named.
	ErrConflict = errors.New("the record has changed since it was read")

	// ErrUnusable marks a failure that waiting will not cure, such as a wrong
	// password, a missing permission or a damaged file. Firn reports such an
	// error at once, where it would retry any other.
	ErrUnusable = errors.New("store is unusable")
)

// Version identifies one write of one key. It is opaque, and it never comes
// back, even when the key is deleted and created again. The zero Version
// stands for an absent key. The end of a lease does not change it.
type Version string

// Entry is the state of one key.
type Entry struct {
	Key     string
	Value   []byte
	Version Version
	// Held says that the last write took a lease, which has not yet ended.
	Held bool
}

// GetRequest names the key to read.
type GetRequest struct {
	Key string
}

// GetResult is the reply to a [GetRequest].
type GetResult struct {
	Entry Entry
	// Now is the store's clock. It is zero if the store has no clock apart
	// from the caller's own.
	Now time.Time
	// Lineage names the history that this reply came from. It is opaque text of
	// at most [MaxLineageLen] bytes, alike for every key and every client. It
	// changes when the store is restored or a replica is promoted, but not when
	// it restarts. It is empty if the store cannot tell. Compare two with [SameLineage].
	Lineage string
	// Local says that the store belongs to one host or one process. Only there
	// does Firn create a counter that has no witness without being told to. A
	// store that several hosts can reach must leave it false.
	Local bool
	// Empty says that a Local store holds no key at all. Only then does Firn
	// create a namespace on first use. Other stores need not set it.
	Empty bool
}

// ListRequest names the keys to read.
type ListRequest struct {
	// Prefix is a key followed by a slash. "a/b/" selects "a/b/c", but
	// neither "a/b" nor "a/b/c/d".
	Prefix string
	// Limit, if positive, lets a store with that many keys or more return
	// only some of them. A store may ignore it.
	Limit int
	// After, with a Limit, asks for a page: the first Limit keys that are above
	// it in byte order. It begins with Prefix, and is Prefix for the first page.
	// A store that cannot page ignores it.
	After string
}

// IsPage reports whether the request asks for a page.
func (r ListRequest) IsPage() bool { return r.After != "" && r.Limit > 0 }

// ListResult is the reply to a [ListRequest].
type ListResult struct {
	Entries []Entry
	// Partial says that keys may have been left out because of the limit.
	Partial bool
	// Paged says that the store honoured After. Entries is then that page, in any
	// order, and Partial says that another may follow.
	Paged bool
	// Now and Lineage are as in [GetResult].
	Now     time.Time
	Lineage string
}

// SwapRequest is a compare-and-swap. The version alone decides it: a swap
// that matches replaces the key's lease, whoever took that.
type SwapRequest struct {
	Key string
	// Version is the version that the key must have; zero means absent.
	Version Version
	// Value is UTF-8 text of 1 to [MaxValueLen] bytes, without NUL. It
	// outlives the lease.
	Value []byte
	// TTL, if positive, holds the key for about that long. Zero lets it go.
	TTL time.Duration
}

// SwapResult is the reply to a [SwapRequest] that matched.
type SwapResult struct {
	Version Version
	// TTL is the lease that was granted, which may be longer or shorter than
	// the one asked for. The key stays held for at least this long after the
	// request was sent.
	TTL time.Duration
	// Now and Lineage are as in [GetResult].
	Now     time.Time
	Lineage string
}
