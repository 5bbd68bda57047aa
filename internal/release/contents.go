package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// file is one member of an archive.
type file struct {
	name string // with slashes
	mode fs.FileMode
	data []byte
}

// commonFiles are the same on every platform: the completions and the manual.
func (b *builder) commonFiles(ctx context.Context) ([]file, error) {
	var files []file
	for _, c := range []struct{ shell, name string }{{"bash", "firn.bash"}, {"fish", "firn.fish"}, {"powershell", "firn.ps1"}, {"zsh", "_firn"}} {
		script, err := b.run(ctx, host, b.command, "completion", c.shell)
		if err != nil {
			return nil, err
		}
		files = append(files, file{"completions/" + c.name, 0o644, script})
	}
	checkout := os.DirFS(b.root)
	for _, top := range []string{"README.md", "LICENSE", "docs", "deploy"} {
		err := fs.WalkDir(checkout, top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || strings.HasSuffix(name, ".go") {
				return err
			}
			data, err := fs.ReadFile(checkout, name)
			files = append(files, file{name, 0o644, data})
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

// targetFiles are the command and the licences of the code linked into it.
func (b *builder) targetFiles(ctx context.Context, t target) ([]file, error) {
	path, err := b.build(ctx, t)
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	notices, err := b.notices(ctx, t)
	return []file{{t.program(), 0o755, program}, {"THIRD-PARTY-NOTICES.txt", 0o644, notices}}, err
}

var noticePattern = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

func (b *builder) notices(ctx context.Context, t target) ([]byte, error) {
	list, err := b.run(ctx, t, "go", "list", "-deps", "-f",
		"{{if .Standard}}Go\t{{.Root}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Version}}\t{{.Module.Dir}}{{end}}", "./cmd/firn")
	if err != nil {
		return nil, err
	}
	var text []byte
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(list)))) {
		name, dir, _ := strings.Cut(strings.TrimSpace(line), "\t")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !noticePattern.MatchString(entry.Name()) {
				continue
			}
			notice, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "==== %s: %s\n\n%s\n", name, entry.Name(), notice)
		}
	}
	return text, nil
}
