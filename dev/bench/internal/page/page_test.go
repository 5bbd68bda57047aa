package page

import (
	"os"
	"path/filepath"
	"testing"
)

func TestReplaceTouchesOnlyItsBlock(t *testing.T) {
	const rest = "<!-- /bench:a -->\ntext\n<!-- /bench:b -->\n<!-- bench:b -->\n"
	path := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(path, []byte("top\n<!-- bench:a -->\nold\n"+rest), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if err := Replace(path, "a", "\nnew\n\n"); err != nil {
			t.Fatal(err)
		}
	}
	if Replace(path, "b", "new") == nil || Check(path, "c") == nil {
		t.Error("a reversed or missing block passed")
	}
	if got, err := os.ReadFile(path); string(got) != "top\n<!-- bench:a -->\nnew\n"+rest {
		t.Errorf("the page became %q, %v", got, err)
	}
}
