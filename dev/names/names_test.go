package names

import (
	"go/types"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// A line of names.txt is a package's directory, a space, and then Name or Type.Member.
func TestEveryDocumentedNameExists(t *testing.T) {
	list, err := os.ReadFile("names.txt")
	if err != nil {
		t.Fatal(err)
	}
	const module = "github.com/firnid/firn"
	namesByPath := map[string][]string{}
	for line := range strings.Lines(string(list)) {
		dir, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		importPath := path.Join(module, dir)
		namesByPath[importPath] = append(namesByPath[importPath], name)
	}
	config := &packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: "../.."}
	loaded, err := packages.Load(config, slices.Collect(maps.Keys(namesByPath))...)
	if err != nil || packages.PrintErrors(loaded) > 0 || len(loaded) != len(namesByPath) {
		t.Fatalf("loaded %d of %d packages: %v", len(loaded), len(namesByPath), err)
	}
	for _, p := range loaded {
		for _, name := range namesByPath[p.PkgPath] {
			if !exists(p.Types, name) {
				t.Errorf("%s has no %s, which the manual shows", p.PkgPath, name)
			}
		}
	}
}

func exists(p *types.Package, name string) bool {
	top, member, isMember := strings.Cut(name, ".")
	found := p.Scope().Lookup(top)
	if found != nil && isMember {
		found, _, _ = types.LookupFieldOrMethod(found.Type(), true, p, member)
	}
	return found != nil
}
