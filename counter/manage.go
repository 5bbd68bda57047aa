package counter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// Info is the state of a counter in the store.
type Info struct {
	Name string
	// Next is the first ID of the next block. Running processes may still hand
	// out lower ones.
	Next int64
	// Exhausted says that no block is left. Next is then the largest int64.
	Exhausted bool
	// Err says that the record is unreadable. Only [List] sets it.
	Err error
}

func describe(name string, r block.Record) Info {
	if r.Exhausted() {
		return Info{Name: name, Next: r.Ceiling, Exhausted: true}
	}
	return Info{Name: name, Next: r.Ceiling + 1}
}

// Create makes a counter whose first ID is start, which is 0 or above. An empty
// namespace is the default one. A name is 1 to 63 letters, digits, '_' and '-',
// and its case does not matter.
//
// Like [Raise] and [List], it gives up on a silent store after 10 s.
func Create(ctx context.Context, st store.Store, namespace, name string, start int64) (Info, error) {
	ledger, name, err := newLedger(host.NewSystem(), st, namespace, name)
	if err != nil {
		return Info{}, err
	}
	r, err := ledger.Create(ctx, defaultTimeout, start)
	if err != nil {
		return Info{}, err
	}
	return describe(name, r), nil
}

// Raise moves a counter up, so that its next block starts at next. Running
// processes first finish the blocks that they hold.
func Raise(ctx context.Context, st store.Store, namespace, name string, next int64) (Info, error) {
	ledger, name, err := newLedger(host.NewSystem(), st, namespace, name)
	if err != nil {
		return Info{}, err
	}
	r, err := ledger.Raise(ctx, defaultTimeout, next)
	if err != nil {
		return Info{}, err
	}
	return describe(name, r), nil
}

// List returns a namespace's counters, by name.
func List(ctx context.Context, st store.Store, namespace string) ([]Info, error) {
	namespace, err := checkPlace(st, namespace)
	if err != nil {
		return nil, err
	}
	prefix := block.Prefix(namespace)
	var listed store.ListResult
	err = block.Retry(ctx, host.NewSystem(), defaultTimeout, func(ctx context.Context) (err error) {
		listed, err = st.List(ctx, store.ListRequest{Prefix: prefix})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing counters: %w", err)
	}
	infos := make([]Info, len(listed.Entries))
	for i, entry := range listed.Entries {
		name := strings.TrimPrefix(entry.Key, prefix)
		if r, err := block.Decode(entry.Key, entry.Value); err != nil {
			infos[i] = Info{Name: name, Err: err}
		} else {
			infos[i] = describe(name, r)
		}
	}
	slices.SortFunc(infos, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
	return infos, nil
}

// newLedger also returns the name as the store spells it.
func newLedger(h host.Host, st store.Store, namespace, name string) (*block.Ledger, string, error) {
	namespace, err := checkPlace(st, namespace)
	if err != nil {
		return nil, "", err
	}
	if name, err = counterName(name); err != nil {
		return nil, "", err
	}
	return block.NewLedger(h, st, namespace, name), name, nil
}

func checkPlace(st store.Store, namespace string) (string, error) {
	if st == nil {
		return "", fmt.Errorf("%w: the store is nil", ErrInvalid)
	}
	return invalid(record.NamespaceName(namespace))
}

func counterName(name string) (string, error) { return invalid(record.Name("counter", name)) }

func invalid(name string, err error) (string, error) {
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return name, nil
}
