// Release builds Firn's release archives and their checksums:
//
//	go run ./internal/release [-version v1.2.0] [-out dist] [-targets linux/amd64,...]
//
// The same source, version and Go toolchain give the same bytes.
package main

import (
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	allTargets = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"
	sumsFile   = "SHA256SUMS"
)

var versionPattern = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$`)

type options struct {
	version, out string
	targets      []target
	check32      bool
	gzipLevel    int // tests leave it at none: gzip crawls under the race detector
}

func main() {
	opts, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err = release(ctx, opts, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func parseOptions(args []string, usage io.Writer) (opts options, err error) {
	opts.gzipLevel = gzip.DefaultCompression
	set := flag.NewFlagSet("release", flag.ContinueOnError)
	set.SetOutput(usage)
	set.StringVar(&opts.version, "version", "", "the version to stamp (default: the Git tag, else a pseudo-version)")
	set.StringVar(&opts.out, "out", "", "the directory to write (default: dist in the checkout)")
	set.BoolVar(&opts.check32, "check-32-bit", true, "first check that the library compiles for linux/386")
	targets := set.String("targets", allTargets, "the platforms to build")
	if err := set.Parse(args); err != nil {
		return opts, err
	}
	if set.NArg() > 0 {
		return opts, fmt.Errorf("unexpected argument %q; name a version with -version", set.Arg(0))
	}
	if opts.version != "" && !versionPattern.MatchString(opts.version) {
		return opts, fmt.Errorf("version %q is not like v1.2.0 or v1.2.0-rc.1", opts.version)
	}
	for name := range strings.SplitSeq(*targets, ",") {
		name = strings.ToLower(strings.TrimSpace(name))
		if !slices.Contains(strings.Split(allTargets, ","), name) {
			return opts, fmt.Errorf("target %q is not one of %s", name, allTargets)
		}
		system, arch, _ := strings.Cut(name, "/")
		if t := (target{system, arch}); !slices.Contains(opts.targets, t) {
			opts.targets = append(opts.targets, t)
		}
	}
	return opts, nil
}

func release(ctx context.Context, opts options, progress io.Writer) error {
	work, err := os.MkdirTemp("", "firn-release")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	b, err := newBuilder(ctx, work, opts.version)
	if err != nil {
		return err
	}
	if opts.check32 {
		if err := b.compile32(ctx, "./..."); err != nil {
			return err
		}
	}
	common, err := b.commonFiles(ctx)
	if err != nil {
		return err
	}

	// A run that fails must not leave the checksums of an earlier one.
	out := cmp.Or(opts.out, filepath.Join(b.root, "dist"))
	if err := errors.Join(os.MkdirAll(out, 0o755), os.RemoveAll(filepath.Join(out, sumsFile))); err != nil {
		return err
	}
	var sums []byte
	for _, t := range opts.targets {
		files, err := b.targetFiles(ctx, t)
		if err != nil {
			return err
		}
		dir := fmt.Sprintf("firn_%s_%s_%s", strings.TrimPrefix(b.version, "v"), t.os, t.arch)
		name, archive, err := pack(t, dir, append(files, common...), opts.gzipLevel)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Fprintln(progress, filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, sumsFile), sums, 0o644)
}
