package surface

import (
	"bytes"
	"flag"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const (
	module = "github.com/firnid/firn"
	// A package's file is named after its path from "firn" on, with dots for slashes.
	parent = "github.com/firnid/"
	suffix = ".export"
)

var update = flag.Bool("update", false, "record compatible additions to the API")

func TestGoAPIStaysCompatible(t *testing.T) {
	present := loadPublic(t)
	promised := readRecord(t)
	report := apidiff.ModuleChanges(&apidiff.Module{Path: module, Packages: promised}, &apidiff.Module{Path: module, Packages: present})
	for _, change := range report.Changes {
		if !change.Compatible {
			t.Errorf("this breaks existing programs: %s", change.Message)
		} else if !*update {
			t.Errorf("%s; if that is to be supported for good, run: go test ./internal/surface -update", change.Message)
		}
	}
	if *update && !t.Failed() {
		record(t, present)
	}
}

func loadPublic(t *testing.T) []*types.Package {
	t.Helper()
	names, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedFiles}, module+"/...")
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	for _, p := range names {
		if p.Name != "main" && !slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			paths = append(paths, p.PkgPath)
			// go test reuses a result unless something that the test itself read has changed.
			if _, err := os.ReadDir(p.Dir); err != nil {
				t.Fatal(err)
			}
		}
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedTypes}, paths...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("loading the public packages: %v", err)
	}
	var public []*types.Package
	for _, p := range loaded {
		if slices.ContainsFunc(p.Types.Scope().Names(), token.IsExported) {
			public = append(public, p.Types)
		}
	}
	return public
}

func readRecord(t *testing.T) (promised []*types.Package) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join("testdata", "*"+suffix))
	imports := map[string]*types.Package{}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		path := parent + strings.ReplaceAll(strings.TrimSuffix(filepath.Base(file), suffix), ".", "/")
		p, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), imports, path)
		if err != nil {
			t.Fatal(err)
		}
		promised = append(promised, p)
	}
	return promised
}

func record(t *testing.T, public []*types.Package) {
	t.Helper()
	for _, p := range public {
		var data bytes.Buffer
		// An empty file set keeps the paths of the checkout out of the record.
		if err := gcexportdata.Write(&data, token.NewFileSet(), p); err != nil {
			t.Fatal(err)
		}
		name := strings.ReplaceAll(strings.TrimPrefix(p.Path(), parent), "/", ".") + suffix
		if err := os.WriteFile(filepath.Join("testdata", name), data.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
