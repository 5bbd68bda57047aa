package main

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestOptions(t *testing.T) {
	opts, err := parseOptions(nil, io.Discard)
	if err != nil || len(opts.targets) != 6 || !opts.check32 || opts.gzipLevel == 0 {
		t.Errorf("the defaults are %+v, %v", opts, err)
	}
	opts, err = parseOptions([]string{"-targets", "Linux/arm64, linux/arm64"}, io.Discard)
	if err != nil || !slices.Equal(opts.targets, []target{{"linux", "arm64"}}) {
		t.Errorf("one target, twice, gives %+v, %v", opts, err)
	}
	for arg, cause := range map[string]string{
		"-version=1.2.0":         "v1.2.0",
		"-version=v1.2.0 -X a=b": "v1.2.0",
		"-targets=plan9/amd64":   "linux/amd64",
		"v1.2.0":                 "-version",
	} {
		if _, err := parseOptions([]string{arg}, io.Discard); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error that mentions %s", arg, err, cause)
		}
	}
}

func TestZip(t *testing.T) {
	name, archive, err := pack(target{"windows", "arm64"}, "dir", []file{{"firn.exe", 0o755, []byte("program")}}, 0)
	if err != nil || name != "dir.zip" {
		t.Fatal(name, err)
	}
	r, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		t.Fatal(err)
	}
	if data, err := fs.ReadFile(r, "dir/firn.exe"); string(data) != "program" || !r.File[0].Modified.Equal(modified) {
		t.Errorf("the member holds %q (%v) and dates from %v", data, err, r.File[0].Modified)
	}
}

func TestDockerfileBuildsTheSameCommand(t *testing.T) {
	dockerfile, err := os.ReadFile("../../Dockerfile")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"CGO_ENABLED=0", "go build -trimpath", `-ldflags "` + linkFlags + `$VERSION"`, "./cmd/firn"} {
		if !bytes.Contains(dockerfile, []byte(want)) {
			t.Errorf("the Dockerfile lacks %s", want)
		}
	}
}

// Compiling the drivers for another architecture takes minutes, so the packages
// that import them are left to a real release.
func TestCoreCompilesFor32Bits(t *testing.T) {
	t.Parallel()
	b := &builder{root: "../.."}
	if err := b.compile32(t.Context(), ".", "./counter", "./publicid", "./ticket", "./ulid", "./uuid", "./store/sqlstore", "./store/zkstore"); err != nil {
		t.Fatal(err)
	}
}
