package service

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"sync/atomic"

	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/publicid"
)

var (
	// ErrNoCertificate refuses a caller that no token would help.
	ErrNoCertificate = errcode.New(errcode.Unauthenticated, "this server needs a client certificate")

	errNoToken            = errcode.New(errcode.Unauthenticated, "this server needs a token; send Authorization: Bearer TOKEN")
	errWrongToken         = errcode.New(errcode.Unauthenticated, "the token is not one that this server accepts")
	errUnknownCertificate = errcode.New(errcode.Unauthenticated, "no caller of this server has a name of the client certificate, and there is no token")
)

// access decides who is calling, by files that it keeps reading.
type access struct {
	// Each is nil if it is not configured.
	cert      *reloaded[tls.Certificate]
	clientCAs *reloaded[x509.CertPool]
	tokens    *reloaded[tokenSet]
	callers   *reloaded[callers.Set]
	keys      *reloaded[publicid.Keys]

	// unnamed is whoever is let in other than by the callers file. It has the
	// server's own namespace, and no other.
	unnamed *callers.Caller

	files   []reloader
	failing atomic.Bool
	version atomic.Uint64
}

func newAccess(cfg Config) (*access, error) {
	a := &access{unnamed: &callers.Caller{Name: "(unnamed)", MaxBlock: cfg.MaxBlock, Allow: []callers.Grant{{
		Namespace: cfg.Generator.Namespace,
		Actions:   []callers.Action{callers.Issue, callers.Read, callers.Public},
		Counters:  []string{callers.Every},
	}}}}
	a.cert = watched(a, "TLS certificate", parseKeyPair, cfg.CertFile, cfg.KeyFile)
	a.clientCAs = watched(a, "client CA", parseCAs, cfg.ClientCAFile)
	a.tokens = watched(a, "tokens", parseTokens, cfg.TokenFile)
	a.callers = watched(a, "callers", parseCallers, cfg.CallersFile)
	a.keys = watched(a, "public ID keys", parseKeys, cfg.PublicIDKeyFile)
	if a.keys != nil {
		// Unlike a plain read, this does not quote a key that was given as the path.
		if _, err := publicid.LoadKeys(cfg.PublicIDKeyFile); err != nil {
			return nil, err
		}
	}
	for _, file := range a.files {
		if _, err := file.load(); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// TLSConfig returns nil if TLS is off.
func (s *Service) TLSConfig(protocols ...string) *tls.Config {
	a := s.access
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
			// Probes have no certificate, so Authenticate demands it, not the handshake.
			cfg.ClientAuth, cfg.ClientCAs = tls.VerifyClientCertIfGiven, a.clientCAs.value.Load()
			cfg.SessionTicketsDisabled = true // a ticket could outlive its CA
		}
		return cfg, nil
	}}
}

// Restricted reports whether callers must show anything.
func (s *Service) Restricted() bool {
	return s.access.clientCAs != nil || s.access.tokens != nil || s.access.callers != nil
}

// AccessVersion changes whenever Authenticate may have changed its mind.
func (s *Service) AccessVersion() uint64 { return s.access.version.Load() }

// Authenticate finds the caller by its connection and its token. Either may be absent.
func (s *Service) Authenticate(conn *tls.ConnectionState, token string) (*callers.Caller, *errcode.Error) {
	a := s.access
	certified := a.clientCAs != nil && conn != nil && len(conn.VerifiedChains) > 0
	var digest callers.Digest
	if token != "" {
		digest = sha256.Sum256([]byte(token))
	}
	if a.callers != nil {
		var named *callers.Caller
		if set := a.callers.value.Load(); token != "" {
			named = set.ByToken(digest)
		} else if certified {
			if named = set.ByCertificate(conn.VerifiedChains[0][0]); named == nil {
				return nil, errUnknownCertificate
			}
		}
		if named != nil {
			return named, nil
		}
	}
	listed := token != "" && a.tokens != nil && (*a.tokens.value.Load())[digest]
	switch {
	case a.clientCAs != nil && !certified && (a.callers == nil || listed):
		return nil, ErrNoCertificate
	case listed, a.tokens == nil && a.callers == nil:
		return a.unnamed, nil
	case token == "":
		return nil, errNoToken
	}
	return nil, errWrongToken
}

// BearerToken returns the token of an Authorization header, or "".
func BearerToken(authorization []string) string {
	if len(authorization) != 1 {
		return ""
	}
	scheme, token, _ := strings.Cut(strings.TrimSpace(authorization[0]), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// MayReadMetrics refuses a named caller unless it may read every namespace,
// since the metrics tell of them all.
func (s *Service) MayReadMetrics(c *callers.Caller) *errcode.Error {
	if c == s.access.unnamed || c.May(callers.Read, callers.Every, "") {
		return nil
	}
	return errcode.New(errcode.Forbidden, `caller %s lacks the right read in namespace "*", which the metrics need`, c.Name)
}
