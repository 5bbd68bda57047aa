//go:build !linux

package localstore

import (
	"os"

	"github.com/firnid/firn/internal/backend/checkup"
)

// lineage is empty: here a copy can inherit the original's time of birth.
func lineage(*os.File) string { return "" }

func inspectPath(string) []checkup.Finding { return nil }
