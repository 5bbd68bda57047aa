package main

import (
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/need"
)

// TestHostArchive uses an archive as a user would, with the system's own tools.
func TestHostArchive(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"sha256sum", "tar", "gzip"} {
		need.Program(t, program, "install coreutils, tar and gzip")
	}
	out := t.TempDir()
	if err := release(t.Context(), options{version: "v1.2.3-rc.1", out: out, targets: []target{host}}, io.Discard); err != nil {
		t.Fatal(err)
	}
	run := func(program string, args ...string) string {
		t.Helper()
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env, cmd.Stderr = out, []string{"PATH=" + os.Getenv("PATH")}, t.Output()
		said, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v", cmd, err)
		}
		return string(said)
	}
	dir := "firn_1.2.3-rc.1_linux_" + host.arch
	if said := run("sha256sum", "-c", sumsFile); said != dir+".tar.gz: OK\n" {
		t.Errorf("sha256sum says %q", said)
	}
	run("tar", "-xzf", dir+".tar.gz")

	firn := filepath.Join(out, dir, "firn")
	if said := run(firn, "--version"); said != "firn v1.2.3-rc.1\n" {
		t.Errorf("--version says %q", said)
	}
	if ids := strings.Fields(run(firn, "gen", "-n", "3", "--store", "local:"+t.TempDir())); len(slices.Compact(ids)) != 3 {
		t.Errorf("gen -n 3 says %q", ids)
	}
	program, err := elf.Open(firn)
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the command is not static")
	}

	for name, want := range map[string]string{
		"completions/firn.bash":       "complete -o default",
		"completions/_firn":           "#compdef firn",
		"completions/firn.fish":       "complete -c firn",
		"completions/firn.ps1":        "Register-ArgumentCompleter",
		"deploy/systemd/firn.service": "firn serve",
		"THIRD-PARTY-NOTICES.txt":     "==== github.com/spf13/cobra",
	} {
		if data, err := os.ReadFile(filepath.Join(out, dir, name)); !strings.Contains(string(data), want) {
			t.Errorf("%s lacks %q (%v)", name, want, err)
		}
	}
}
