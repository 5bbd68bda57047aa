package server

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/backend/secretfile"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/service/errcode"
)

const (
	reloadEvery = time.Second
	minTokenLen = 16
	maxTokenLen = 4096
)

var (
	errNoCertificate = refuse(errcode.Unauthenticated, "this server needs a client certificate")
	errNoToken       = refuse(errcode.Unauthenticated, "this server needs a token; send Authorization: Bearer TOKEN")
	errWrongToken    = refuse(errcode.Unauthenticated, "the token is not one that this server accepts")
)

// tokenSet holds digests, so the time that a lookup takes reveals no token.
type tokenSet map[[sha256.Size]byte]bool

// access decides who may call, by files that it keeps reading.
type access struct {
	log *slog.Logger

	// Each is nil if it is not configured.
	cert      *reloaded[tls.Certificate]
	clientCAs *reloaded[x509.CertPool]
	tokens    *reloaded[tokenSet]

	all     []func() (changed bool, what string, err error)
	failing atomic.Bool
}

func newAccess(cfg Config) (*access, error) {
	a := &access{log: cfg.Generator.Logger}
	if cfg.CertFile != "" {
		a.cert = &reloaded[tls.Certificate]{what: "TLS certificate", paths: []string{cfg.CertFile, cfg.KeyFile}, parse: parseKeyPair}
		a.all = append(a.all, a.cert.load)
	}
	if cfg.ClientCAFile != "" {
		a.clientCAs = &reloaded[x509.CertPool]{what: "client CA", paths: []string{cfg.ClientCAFile}, parse: parseCAs}
		a.all = append(a.all, a.clientCAs.load)
	}
	if cfg.TokenFile != "" {
		a.tokens = &reloaded[tokenSet]{what: "tokens", paths: []string{cfg.TokenFile}, parse: parseTokens}
		a.all = append(a.all, a.tokens.load)
	}
	for _, load := range a.all {
		if _, _, err := load(); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// watch polls, which works for every way of replacing a file, and on every system.
func (a *access) watch(ctx context.Context) {
	logged := make([]string, len(a.all))
	for host.Sleep(ctx, reloadEvery) {
		failing := false
		for i, load := range a.all {
			changed, what, err := load()
			if err != nil {
				failing = true
				if logged[i] != err.Error() {
					logged[i] = err.Error()
					a.log.Error("cannot reload; the last good content stays in force", "error", err)
				}
				continue
			}
			if changed || logged[i] != "" {
				a.log.Info("reloaded", "what", what)
			}
			logged[i] = ""
		}
		a.failing.Store(failing)
	}
}

// restricted reports whether callers must show anything.
func (a *access) restricted() bool { return a.clientCAs != nil || a.tokens != nil }

// tlsConfig returns nil if TLS is off.
func (a *access) tlsConfig(protocols ...string) *tls.Config {
	if a.cert == nil {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		cfg := &tls.Config{
			MinVersion:   tls.VersionTLS12,
			NextProtos:   protocols,
			Certificates: []tls.Certificate{*a.cert.value.Load()},
		}
		if a.clientCAs != nil {
			// Probes have no certificate, so check demands it, not the handshake.
			cfg.ClientAuth, cfg.ClientCAs = tls.VerifyClientCertIfGiven, a.clientCAs.value.Load()
			cfg.SessionTicketsDisabled = true // a ticket could outlive its CA
		}
		return cfg, nil
	}}
}

// check admits a caller by its connection and its Authorization header.
func (a *access) check(conn *tls.ConnectionState, authorization []string) *errcode.Error {
	if a.clientCAs != nil && (conn == nil || len(conn.VerifiedChains) == 0) {
		return errNoCertificate
	}
	if a.tokens == nil {
		return nil
	}
	if len(authorization) != 1 {
		return errNoToken
	}
	scheme, token, _ := strings.Cut(strings.TrimSpace(authorization[0]), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return errNoToken
	}
	if !(*a.tokens.value.Load())[sha256.Sum256([]byte(strings.TrimSpace(token)))] {
		return errWrongToken
	}
	return nil
}

// reloaded is the last good value that some files held.
type reloaded[T any] struct {
	what  string
	paths []string
	parse func(texts []string) (*T, error)

	texts []string // behind value
	value atomic.Pointer[T]
}

func (r *reloaded[T]) load() (changed bool, what string, err error) {
	texts := make([]string, len(r.paths))
	for i, path := range r.paths {
		if texts[i], err = secretfile.Text(path); err != nil {
			return false, r.what, fmt.Errorf("%s: %w", r.what, err)
		}
	}
	if slices.Equal(texts, r.texts) {
		return false, r.what, nil
	}
	value, err := r.parse(texts)
	if err != nil {
		return false, r.what, fmt.Errorf("%s in %s: %w", r.what, strings.Join(r.paths, " and "), err)
	}
	r.texts = texts
	r.value.Store(value)
	return true, r.what, nil
}

func parseKeyPair(texts []string) (*tls.Certificate, error) {
	cert, err := tls.X509KeyPair([]byte(texts[0]), []byte(texts[1]))
	return &cert, err
}

func parseCAs(texts []string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(texts[0])) {
		return nil, errors.New("found no PEM certificate")
	}
	return pool, nil
}

func parseTokens(texts []string) (*tokenSet, error) {
	tokens, n := tokenSet{}, 0
	for token := range strings.SplitSeq(texts[0], "\n") {
		if strings.HasPrefix(token, "#") {
			continue
		}
		n++
		if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, fmt.Errorf("token %d is not one word of printable ASCII; give each token and each # comment a line of its own", n)
		}
		if len(token) < minTokenLen || len(token) > maxTokenLen {
			return nil, fmt.Errorf("token %d has %d characters; use %d to %d, as from `openssl rand -hex 32`", n, len(token), minTokenLen, maxTokenLen)
		}
		tokens[sha256.Sum256([]byte(token))] = true
	}
	if n == 0 {
		return nil, errors.New("found only comments")
	}
	return &tokens, nil
}
