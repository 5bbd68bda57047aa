// Package setup does for a test what an operator does before a store's first use.
package setup

import (
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storeurl"
)

// Namespaces creates namespaces with the default layout. An empty name is the default one.
func Namespaces(tb testing.TB, st store.Store, names ...string) {
	tb.Helper()
	for _, name := range names {
		if _, err := firn.CreateNamespace(tb.Context(), st, firn.NamespaceConfig{Name: name}); err != nil {
			tb.Fatal(err)
		}
	}
}

// NamespacesAt is [Namespaces] for the store at a URL.
func NamespacesAt(tb testing.TB, url string, names ...string) {
	tb.Helper()
	st, err := storeurl.Open(tb.Context(), url)
	if err != nil {
		tb.Fatal(err)
	}
	defer st.Close()
	Namespaces(tb, st, names...)
}
