package version

import (
	"runtime/debug"
	"testing"
)

func TestChoose(t *testing.T) {
	const pseudo = "v0.0.0-20260102030405-0123456789ab+dirty"
	main := func(version string) *debug.BuildInfo {
		return &debug.BuildInfo{Main: debug.Module{Path: module, Version: version}}
	}
	embedded := func(replace *debug.Module) *debug.BuildInfo {
		return &debug.BuildInfo{
			Main: debug.Module{Path: "example.com/shop", Version: "v9.0.0"},
			Deps: []*debug.Module{{Path: module, Version: "v1.1.0", Replace: replace}},
		}
	}
	for _, tt := range []struct {
		name, release string
		info          *debug.BuildInfo
		want          string
	}{
		{"release build", "v1.2.0", main(pseudo), "v1.2.0"},
		{"go install", "", main("v1.1.0"), "v1.1.0"},
		{"checkout", "", main(pseudo), pseudo},
		{"source without history", "", main("(devel)"), "devel"},
		{"no build information", "", nil, "devel"},
		{"dependency", "", embedded(nil), "v1.1.0"},
		{"dependency replaced by a directory", "", embedded(&debug.Module{Path: "../firn"}), "devel"},
	} {
		if got := choose(tt.release, tt.info); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}
