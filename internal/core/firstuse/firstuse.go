// Package firstuse decides what happens when a caller names a namespace that its store does not have.
//
// Two namespaces are two ID spaces, whose IDs collide. A mistyped name, a wrong address and a wiped store all look
// like a first use, so a missing namespace is refused, and only an explicit creation makes one. The exception is the
// first namespace of a store that belongs to one host or one process, so that a trial or a unit test needs no set-up.
package firstuse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/store"
)

// Allow returns nil if a namespace that was found missing may be created without being asked for, or has been
// created since. stores has the store and any witness.
func Allow(ctx context.Context, stores []store.Store, name string) error {
	allowed := true
	for _, st := range stores {
		// One reply has both facts, so a rival's creation cannot fall between them.
		reply, err := st.Get(ctx, store.GetRequest{Key: record.NamespaceKey(name)})
		if err != nil {
			return fmt.Errorf("reading namespace %q: %w", name, err)
		}
		if reply.Entry.Version != "" {
			return nil
		}
		allowed = allowed && reply.Local && reply.Empty
	}
	if allowed {
		return nil
	}
	return Refusal(ctx, stores, name)
}

// Refusal returns the error for a missing namespace. It matches [errs.ErrNoNamespace].
func Refusal(ctx context.Context, stores []store.Store, name string) error {
	return fmt.Errorf("%w: %q is not in this store%s. Check the name and the store's address. "+
		"If the store once had this namespace, it has lost data: restore it, or stop every process that uses the "+
		"namespace and create it with a floor above every ID in use. "+
		"If the namespace is new, %v",
		errs.ErrNoNamespace, name, describeOthers(ctx, stores, name), remedy.CreateNamespace)
}

// mostNames keeps the error readable in a store with hundreds of namespaces.
const mostNames = 20

// describeOthers returns a clause that lists the other namespaces, or "" if a store cannot say.
func describeOthers(ctx context.Context, stores []store.Store, name string) string {
	var names []string
	for _, st := range stores {
		lister, ok := st.(store.RootLister)
		if !ok {
			return ""
		}
		roots, err := lister.Roots(ctx)
		if err != nil {
			return ""
		}
		names = append(names, roots...)
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(root string) bool {
		valid, _ := record.NamespaceName(root)
		return root == name || root != valid
	})
	switch {
	case len(names) == 0:
		return ", which has no other"
	case len(names) > mostNames:
		return fmt.Sprintf(", which has %s and %d more", strings.Join(names[:mostNames], ", "), len(names)-mostNames)
	}
	return ", which has " + strings.Join(names, ", ")
}
