package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	module          = "github.com/firnid/firn"
	versionVariable = module + "/internal/version.release"
	// linkFlags lacks only the version at its end.
	linkFlags = "-s -w -X " + versionVariable + "="
)

type target struct{ os, arch string }

var host = target{runtime.GOOS, runtime.GOARCH}

func (t target) program() string {
	if t.os == "windows" {
		return "firn.exe"
	}
	return "firn"
}

// builder runs the Go toolchain on the checkout.
type builder struct {
	root, work string
	version    string
	// command is the host's build, which writes the completions.
	command string
}

func newBuilder(ctx context.Context, work, version string) (*builder, error) {
	b := &builder{work: work, version: version}
	root, err := b.run(ctx, host, "go", "list", "-m", "-f", "{{.Dir}}", module)
	if err != nil {
		return nil, fmt.Errorf("run this inside Firn's checkout: %w", err)
	}
	b.root = string(bytes.TrimSpace(root))
	if version == "" {
		// Go derives the version from Git, but tells only the program.
		if _, b.version, err = b.buildHost(ctx); err != nil {
			return nil, err
		}
		if !versionPattern.MatchString(b.version) {
			return nil, errors.New("this is not a Git checkout, so name the version with -version")
		}
	}
	if b.command, version, err = b.buildHost(ctx); err != nil {
		return nil, err
	}
	if version != b.version {
		return nil, fmt.Errorf("the command reports version %q, not %s; does %s still exist?", version, b.version, versionVariable)
	}
	return b, nil
}

// buildHost returns the host's command and the version that it reports.
func (b *builder) buildHost(ctx context.Context) (path, version string, err error) {
	if path, err = b.build(ctx, host); err != nil {
		return "", "", err
	}
	said, err := b.run(ctx, host, path, "--version")
	return path, strings.TrimPrefix(string(bytes.TrimSpace(said)), "firn "), err
}

// build links a static command and returns its path.
func (b *builder) build(ctx context.Context, t target) (string, error) {
	if t == host && b.command != "" {
		return b.command, nil
	}
	path := filepath.Join(b.work, t.os+"-"+t.arch, t.program())
	args := []string{"build", "-trimpath", "-ldflags", linkFlags + b.version, "-o", path}
	// Git is consulted only for a version, so that a checkout and a copy of its
	// source give the same bytes.
	if b.version == "" {
		args = append(args, "-buildvcs=auto")
	}
	_, err := b.run(ctx, t, "go", append(args, "./cmd/firn")...)
	return path, err
}

// compile32 compiles the matching packages that other modules can import.
func (b *builder) compile32(ctx context.Context, patterns ...string) error {
	narrow := target{"linux", "386"}
	list, err := b.run(ctx, narrow, "go", append([]string{"list", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`}, patterns...)...)
	if err != nil {
		return err
	}
	args := []string{"build"}
	for pkg := range strings.FieldsSeq(string(list)) {
		if !strings.Contains(pkg+"/", "/internal/") {
			args = append(args, pkg)
		}
	}
	_, err = b.run(ctx, narrow, "go", args...)
	return err
}

func (b *builder) run(ctx context.Context, t target, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = b.root
	// The builder's own settings must not add flags or raise the processor level.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+t.os, "GOARCH="+t.arch, "GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-buildvcs=false")
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("%s %s for %s/%s: %w\n%s", filepath.Base(program), args[0], t.os, t.arch, err, failed.Stderr)
	}
	return out, err
}
