package surface

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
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
	checkout = "../.."
	module   = "github.com/firnid/firn"
	// A package's file is named after its path from "firn" on, with dots for slashes.
	parent = "github.com/firnid/"
	suffix = ".export"

	firstDir   = "testdata/first"
	currentDir = "testdata/current"
)

var update = flag.Bool("update", false, "record compatible additions to the API")

func TestGoAPIStaysCompatible(t *testing.T) {
	present := loadPublic(t)
	for _, dir := range []string{firstDir, currentDir} {
		report := apidiff.ModuleChanges(&apidiff.Module{Path: module, Packages: readRecord(t, dir)}, &apidiff.Module{Path: module, Packages: present})
		for _, change := range report.Changes {
			if !change.Compatible {
				t.Errorf("this breaks programs written against %s: %s", dir, change.Message)
			} else if dir == currentDir && !*update {
				t.Errorf("%s; if that is to be supported for good, run: go -C dev test ./surface -update", change.Message)
			}
		}
	}
	if *update && !t.Failed() {
		record(t, present)
	}
}

func TestFirstRecordIsFrozen(t *testing.T) {
	// From: cat $(LC_ALL=C ls internal/surface/testdata/*.export) | sha256sum, in the first release.
	const released = "9d7fe868cfd21f355ddf3d2b4cbe640e99b10479227a558d26472df31ae3663a"
	files, _ := filepath.Glob(filepath.Join(firstDir, "*"+suffix))
	sum := sha256.New()
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		sum.Write(data)
	}
	if fmt.Sprintf("%x", sum.Sum(nil)) != released {
		t.Errorf("%s differs from the first release's record; restore it from Git", firstDir)
	}
}

func loadPublic(t *testing.T) []*types.Package {
	t.Helper()
	names, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedFiles, Dir: checkout}, "./...")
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
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedTypes, Dir: checkout}, paths...)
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

func readRecord(t *testing.T, dir string) (promised []*types.Package) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(dir, "*"+suffix))
	if len(files) == 0 {
		t.Fatalf("%s holds no record", dir)
	}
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
		if err := os.WriteFile(filepath.Join(currentDir, name), data.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
