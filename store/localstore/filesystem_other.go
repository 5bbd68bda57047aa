//go:build !linux

package localstore

import (
	"os"

	"github.com/firnid/firn/store"
)

// lineage is empty: here a copy can inherit the original's time of birth.
func lineage(*os.File) string { return "" }

func inspectPath(string) []store.Finding { return nil }
