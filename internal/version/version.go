// Package version reports which version of Firn a program was built from.
package version

import "runtime/debug"

const module = "github.com/firnid/firn"

// release is set by the linker in a release build. It wins over the build
// information, which has no version when the source is not a Git checkout.
var release string

// String returns a version such as "v1.2.0". A build between tags has Go's
// pseudo-version, and one of unknown origin is "devel".
func String() string {
	info, _ := debug.ReadBuildInfo()
	return choose(release, info)
}

func choose(release string, info *debug.BuildInfo) string {
	if release != "" {
		return release
	}
	if info == nil {
		return "devel"
	}
	// Firn is a dependency in a program that embeds the server.
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path != module {
			continue
		}
		if m.Replace != nil {
			m = m.Replace
		}
		if m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return "devel"
}
