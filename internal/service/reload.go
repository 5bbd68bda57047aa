package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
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
	logged := make([]string, len(a.files))
	for host.Sleep(ctx, reloadEvery) {
		var before *callers.Set
		if a.callers != nil {
			before = a.callers.value.Load()
		}
		failing := false
		for i, file := range a.files {
			changed, err := file.load()
			if changed {
				a.version.Add(1)
			}
			switch {
			case err != nil:
				failing = true
				if logged[i] != err.Error() {
					logged[i] = err.Error()
					s.log.Error("cannot reload in full; mend the file", "error", err)
				}
			case changed || logged[i] != "":
				logged[i] = ""
				s.log.Info("reloaded", "what", file.name())
			}
		}
		a.failing.Store(failing)
		if before != nil {
			s.audit.callersChanged(before, a.callers.value.Load())
		}
	}
}

type reloader interface {
	name() string
	load() (changed bool, err error)
}

// reloaded is the value that some files hold.
type reloaded[T any] struct {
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

// watched returns nil if there is no path.
func watched[T any](a *access, what string, parse func([]string, *T) (*T, error), paths ...string) *reloaded[T] {
	if paths[0] == "" {
		return nil
	}
	r := &reloaded[T]{what: what, paths: paths, parse: parse}
	a.files = append(a.files, r)
	return r
}

func (r *reloaded[T]) name() string { return r.what }

func (r *reloaded[T]) load() (changed bool, err error) {
	texts := make([]string, len(r.paths))
	var notText error
	for i, path := range r.paths {
		if texts[i], err = secretfile.Read(path); errors.Is(err, secretfile.ErrNotText) {
			notText = err
		} else if err != nil {
			return false, fmt.Errorf("%s: %w", r.what, err)
		}
	}
	again := slices.Equal(texts, r.texts)
	if again && r.settled {
		return false, r.fault
	}
	value, err := r.parse(texts, r.value.Load())
	r.texts, r.fault = texts, nil
	if err = cmp.Or(notText, err); err != nil {
		r.fault = fmt.Errorf("%s in %s: %w", r.what, strings.Join(r.paths, " and "), err)
	}
	// A faulty file may be half written, so it counts only when seen twice.
	if r.settled = err == nil || again; !r.settled || value == nil {
		return false, r.fault
	}
	r.value.Store(value)
	return true, r.fault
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

func parseTokens(texts []string, _ *tokenSet) (_ *tokenSet, fault error) {
	tokens, n := tokenSet{}, 0
	lines := secretfile.Split(texts[0])
	for _, token := range lines {
		if strings.HasPrefix(token, "#") {
			continue
		}
		n++
		switch {
		case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
			fault = cmp.Or(fault, fmt.Errorf("token %d is not one word of printable ASCII; give each token and each # comment a line of its own", n))
		case len(token) < minTokenLen || len(token) > maxTokenLen:
			fault = cmp.Or(fault, fmt.Errorf("token %d has %d characters; use %d to %d, as from `openssl rand -hex 32`", n, len(token), minTokenLen, maxTokenLen))
		default:
			tokens[sha256.Sum256([]byte(token))] = true
		}
	}
	switch {
	case len(lines) == 0:
		fault = errors.New("the file is empty")
	case n == 0:
		fault = errors.New("found only comments")
	}
	return &tokens, fault
}
