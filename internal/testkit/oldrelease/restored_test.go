//go:build unix

package oldrelease_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/oldrelease"
)

// These stores lose writes before the upgrade, in ways that the release which wrote them would have noticed.

// backup returns functions that put a local store's file back: over itself, or as a new file, which changes its lineage.
func backup(t *testing.T, url string) (inPlace, asNew func()) {
	path := filepath.Join(strings.TrimPrefix(url, "local:"), "firn.db")
	saved := must(os.ReadFile(path))
	inPlace = func() { must(0, os.WriteFile(path, saved, 0o600)) }
	asNew = func() {
		// Moving the old file aside keeps the new one from getting its inode.
		must(0, os.Rename(path, filepath.Join(t.TempDir(), "old")))
		inPlace()
	}
	return inPlace, asNew
}

func TestARestoreThatOnlyACounterShows(t *testing.T) {
	old, today := releases(t, oldrelease.Second)
	old.run("counter create orders --strict")
	old.gen(orders)
	_, restore := backup(t, old.store)
	old.gen(orders)
	restore()
	old.gen("") // This gives the namespace a record, with the new lineage.
	today.refused("gen"+orders, "firn recover")
}

func TestASurvivorThatIsBackBeforeItsDrop(t *testing.T) {
	old, today := releases(t, oldrelease.Second)
	both := " --witness local:" + t.TempDir()
	old.run("counter create orders --strict" + both)
	old.run("witness require" + both)
	restore, _ := backup(t, old.store)
	old.run("witness drop" + both)
	old.gen(orders)
	restore()
	today.refused("gen"+orders+both, "firn recover")
}

func TestARequiredWitnessThatWasNeverGivenACounter(t *testing.T) {
	old, today := releases(t, oldrelease.Second)
	both := " --witness local:" + t.TempDir()
	old.gen("")
	old.gen(both)
	withoutCounter, _ := backup(t, old.store)
	old.run("counter create orders --strict")
	_, restore := backup(t, old.store)
	old.gen(orders)
	// The witness gets the mark and no counter, as if the command had died before its copying.
	withoutCounter()
	old.run("witness require" + both)
	restore()
	today.refused("gen"+orders+both, "firn recover")
}

func TestAJoinThatReachedOnlyTheWitnessIsFinished(t *testing.T) {
	old, today := releases(t, oldrelease.Second)
	witness := "local:" + t.TempDir()
	old.gen("")
	old.run("counter create orders --strict")
	undo, _ := backup(t, old.store)
	old.gen("--witness " + witness)
	undo()
	today.run("namespace upgrade --witness "+witness, "required")
	wantUpgraded(t, today.store, witness)
	rising(t, 0, today.gen(orders+" --witness "+witness), 2)
}
