package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/backend/secretfile"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/publicid"
)

const (
	reloadEvery = time.Second
	minTokenLen = 16
	maxTokenLen = 4096
)

// watchFiles polls, which works for every way of replacing a file, and on every system.
func (s *Service) watchFiles(ctx context.Context) {
	a := s.access
	lastFaults := map[reloader]string{} // so that each fault is logged once
	for host.Sleep(ctx, reloadEvery) {
		var before *callers.Set
		if a.callers != nil {
			before = a.callers.value.Load()
		}
		for _, file := range a.files {
			changed, err := file.load()
			if changed {
				a.version.Add(1)
			}
			switch {
			case err != nil && lastFaults[file] != err.Error():
				lastFaults[file] = err.Error()
				s.log.Error("cannot reload in full; mend the file", "error", err)
			case err == nil && (changed || lastFaults[file] != ""):
				delete(lastFaults, file)
				s.log.Info("reloaded", "what", file.name())
			}
		}
		a.failing.Store(len(lastFaults) > 0)
		if before != nil {
			s.audit.callersChanged(before, a.callers.value.Load())
		}
	}
}

type reloader interface {
	name() string
	load() (changed bool, err error)
}

// watchedFile is the value that a file holds, or a pair of files.
type watchedFile[T any] struct {
	what  string
	paths []string
	// parse may return a value to enforce along with an error. A file that
	// admits callers does, or a mistake in it would keep a withdrawn one alive.
	parse func(texts []string, last *T) (*T, error)

	texts   []string // as last read
	settled bool     // texts needs no second look
	fault   error    // of texts
	value   atomic.Pointer[T]
}

// watch returns nil if there is no path.
func watch[T any](a *access, what string, parse func([]string, *T) (*T, error), paths ...string) *watchedFile[T] {
	if paths[0] == "" {
		return nil
	}
	f := &watchedFile[T]{what: what, paths: paths, parse: parse}
	a.files = append(a.files, f)
	return f
}

func (f *watchedFile[T]) name() string { return f.what }

func (f *watchedFile[T]) load() (changed bool, fault error) {
	texts := make([]string, len(f.paths))
	var readErr error
	for i, path := range f.paths {
		text, err := secretfile.Read(path)
		// A missing file counts as empty, so deleting one withdraws whom it admitted.
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, secretfile.ErrNotText) {
			return false, fmt.Errorf("%s: %w", f.what, err)
		}
		texts[i] = text
		readErr = cmp.Or(readErr, err)
	}
	seenBefore := slices.Equal(texts, f.texts)
	if seenBefore && f.settled {
		return false, f.fault
	}

	value, parseErr := f.parse(texts, f.value.Load())
	f.texts = texts
	switch {
	case readErr != nil:
		f.fault = fmt.Errorf("%s: %w", f.what, readErr)
	case parseErr != nil:
		f.fault = fmt.Errorf("%s in %s: %w", f.what, strings.Join(f.paths, " and "), parseErr)
	default:
		f.fault = nil
	}
	// An editor may be halfway through replacing the file, so a fault takes
	// effect only when the next reading finds it too.
	f.settled = f.fault == nil || seenBefore
	if !f.settled || value == nil {
		return false, f.fault
	}
	f.value.Store(value)
	return true, f.fault
}

func tidyPEM(text string) []byte { return []byte(strings.Join(secretfile.Split(text), "\n")) }

func parseKeyPair(texts []string, _ *tls.Certificate) (*tls.Certificate, error) {
	cert, err := tls.X509KeyPair(tidyPEM(texts[0]), tidyPEM(texts[1]))
	if err != nil {
		return nil, err
	}
	return &cert, nil
}

func parseCAs(texts []string, _ *x509.CertPool) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(tidyPEM(texts[0])) {
		return pool, errors.New("found no PEM certificate")
	}
	return pool, nil
}

func parseKeys(texts []string, _ *publicid.Keys) (*publicid.Keys, error) {
	keys, err := publicid.ParseKeys(texts[0])
	if err == nil {
		err = keys.RefusePublished()
	}
	if err != nil {
		return nil, err
	}
	return &keys, nil
}

func parseCallers(texts []string, last *callers.Set) (*callers.Set, error) {
	return callers.Parse(texts[0], last)
}

type tokenSet map[callers.Digest]bool

// parseTokens returns the valid tokens, and the first fault.
func parseTokens(texts []string, _ *tokenSet) (*tokenSet, error) {
	tokens := tokenSet{}
	lines := secretfile.Split(texts[0])
	if len(lines) == 0 {
		return &tokens, errors.New("the file is empty")
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "#") })
	if len(lines) == 0 {
		return &tokens, errors.New("found only comments")
	}
	var fault error
	for i, token := range lines {
		if err := checkToken(token); err != nil {
			fault = cmp.Or(fault, fmt.Errorf("token %d %w", i+1, err))
			continue
		}
		tokens[sha256.Sum256([]byte(token))] = true
	}
	return &tokens, fault
}

func checkToken(token string) error {
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("is not one word of printable ASCII; give each token and each # comment a line of its own")
	}
	if len(token) < minTokenLen || len(token) > maxTokenLen {
		return fmt.Errorf("has %d characters; use %d to %d, as from `openssl rand -hex 32`",
			len(token), minTokenLen, maxTokenLen)
	}
	return nil
}
