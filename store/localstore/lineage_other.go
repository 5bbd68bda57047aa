//go:build !linux

package localstore

import "os"

// lineage is empty: here a copy can inherit the original's time of birth.
func lineage(*os.File) string { return "" }
