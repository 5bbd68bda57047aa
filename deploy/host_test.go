package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/need"
)

const installed = "/usr/local/bin/firn"

// match returns the first group of a pattern that matches a whole line.
func match(t *testing.T, text, pattern string) string {
	t.Helper()
	groups := regexp.MustCompile(`(?m)^` + pattern + `$`).FindStringSubmatch(text)
	if groups == nil {
		t.Fatalf("no line matches %s in:\n%s", pattern, text)
	}
	return groups[1]
}

func TestSystemdUnit(t *testing.T) {
	need.Long(t)
	if runtime.GOOS != "linux" {
		t.Skip("systemd runs on Linux")
	}
	analyze := need.Program(t, "systemd-analyze", "install Debian's systemd")
	// The check insists that the program exists, though it never runs it.
	unit := filepath.Join(t.TempDir(), "firn.service")
	check(t, os.WriteFile(unit, []byte(strings.Replace(read(t, "systemd/firn.service"), installed, must(os.Executable())(t), 1)), 0o644))
	quietly(t, analyze, "verify", "--recursive-errors=no", unit)
	// Exposure runs from 0 to 100; a unit without hardening has over 90.
	quietly(t, analyze, "security", "--offline=true", "--threshold=15", unit)
}

func TestSystemdSettings(t *testing.T) {
	args := strings.Fields(match(t, read(t, "systemd/firn.service"), "ExecStart="+installed+" (.*)"))
	env := variables(read(t, "systemd/firn.env"))
	env["FIRN_STORE"] = strings.Replace(env["FIRN_STORE"], match(t, env["FIRN_STORE"], "etcd://(.*)"), etcd.New(t).Addr(), 1)
	setVariables(t, env)
	firn(t, strings.Fields(match(t, read(t, "systemd/firn.env"), "# Before the first start, run `firn (.*)`.*"))...)
	startServer(t, args, env).awaitID(t)
	accepted(t, args, variables(strings.ReplaceAll(read(t, "systemd/firn.env"), "#FIRN_", "FIRN_")))
}

func TestChrony(t *testing.T) {
	chronyd := need.Program(t, "chronyd", "install Debian's chrony", "/usr/sbin")
	// With -p it prints what it has parsed and exits, without touching the clock.
	parsed := quietly(t, chronyd, "-p", "-f", must(filepath.Abs("chrony/chrony.conf"))(t))
	if mode := match(t, parsed, "leapsecmode (.*)"); mode != "slew" {
		t.Errorf("leap seconds are handled by %s", mode)
	}
	if step := regexp.MustCompile(`makestep|initstepslew`).FindString(parsed); step != "" {
		t.Errorf("%s can step the clock", step)
	}
}
