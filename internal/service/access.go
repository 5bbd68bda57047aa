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

	errNoToken    = errcode.New(errcode.Unauthenticated, "this server needs a token; send Authorization: Bearer TOKEN")
	errWrongToken = errcode.New(errcode.Unauthenticated, "the token is not one that this server accepts")

	errUnknownCertificate = errcode.New(errcode.Unauthenticated,
		"no caller of this server has a name of the client certificate, and there is no token")
)

// AnonymousMaxBlock is the largest block for a caller that shows no credentials.
const AnonymousMaxBlock = 10_000

// access decides who is calling, by files that it keeps reading.
type access struct {
	// Each is nil if it is not configured.
	cert      *watchedFile[tls.Certificate]
	clientCAs *watchedFile[x509.CertPool]
	tokens    *watchedFile[tokenSet]
	callers   *watchedFile[callers.Set]
	keys      *watchedFile[publicid.Keys]

	// unnamed is whoever is let in other than by the callers file. It has the
	// server's own namespace, and no other.
	unnamed *callers.Caller

	files   []reloader
	failing atomic.Bool   // a file has a fault
	version atomic.Uint64 // rises when a file's content takes effect
}

func newAccess(cfg Config) (*access, error) {
	a := new(access)
	a.cert = watch(a, "TLS certificate", parseKeyPair, cfg.CertFile, cfg.KeyFile)
	a.clientCAs = watch(a, "client CA", parseCAs, cfg.ClientCAFile)
	a.tokens = watch(a, "tokens", parseTokens, cfg.TokenFile)
	a.callers = watch(a, "callers", parseCallers, cfg.CallersFile)
	a.keys = watch(a, "public ID keys", parseKeys, cfg.PublicIDKeyFile)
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

	grant := callers.Grant{
		Namespace: cfg.Generator.Namespace,
		Actions:   []callers.Action{callers.Issue, callers.Read},
		Counters:  []string{callers.Every},
	}
	a.unnamed = &callers.Caller{Name: "(anonymous)", MaxBlock: AnonymousMaxBlock}
	if a.restricted() {
		grant.Actions = append(grant.Actions, callers.Public)
		a.unnamed = &callers.Caller{Name: "(unnamed)", MaxBlock: cfg.MaxBlock}
	}
	a.unnamed.Allow = []callers.Grant{grant}
	return a, nil
}

func (a *access) restricted() bool { return a.clientCAs != nil || a.tokens != nil || a.callers != nil }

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
			cfg.ClientAuth = tls.VerifyClientCertIfGiven
			cfg.ClientCAs = a.clientCAs.value.Load()
			cfg.SessionTicketsDisabled = true // a ticket could outlive its CA
		}
		return cfg, nil
	}}
}

// Restricted reports whether callers must show a token or a certificate.
func (s *Service) Restricted() bool { return s.access.restricted() }

// StillTrusts reports whether a connection's client certificate, if it has one,
// would pass a handshake now: it may have expired, or its authority be withdrawn.
func (s *Service) StillTrusts(conn *tls.ConnectionState) bool {
	if conn == nil || len(conn.VerifiedChains) == 0 {
		return true
	}
	options := x509.VerifyOptions{
		Roots:         s.access.clientCAs.value.Load(),
		Intermediates: x509.NewCertPool(),
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	for _, cert := range conn.PeerCertificates[1:] {
		options.Intermediates.AddCert(cert)
	}
	_, err := conn.PeerCertificates[0].Verify(options)
	return err == nil
}

// AccessVersion changes whenever Authenticate may have changed its mind.
func (s *Service) AccessVersion() uint64 { return s.access.version.Load() }

// Authenticate finds the caller by its connection and its token. Either may be absent.
func (s *Service) Authenticate(conn *tls.ConnectionState, token string) (*callers.Caller, *errcode.Error) {
	var cert *x509.Certificate
	if s.access.clientCAs != nil && conn != nil && len(conn.VerifiedChains) > 0 {
		cert = conn.VerifiedChains[0][0]
	}
	if token == "" {
		return s.access.byCertificate(cert)
	}
	return s.access.byToken(sha256.Sum256([]byte(token)), cert)
}

// byCertificate finds a caller that has sent no token. cert may be nil.
func (a *access) byCertificate(cert *x509.Certificate) (*callers.Caller, *errcode.Error) {
	switch {
	case a.callers != nil && cert != nil:
		if named := a.callers.value.Load().ByCertificate(cert); named != nil {
			return named, nil
		}
		return nil, errUnknownCertificate
	case a.callers == nil && a.clientCAs != nil && cert == nil:
		return nil, ErrNoCertificate
	case a.callers != nil || a.tokens != nil:
		return nil, errNoToken
	}
	return a.unnamed, nil
}

// byToken finds a caller that has sent a token. A named caller needs nothing
// more. Any other also needs a certificate, if the server has a client CA.
func (a *access) byToken(token callers.Digest, cert *x509.Certificate) (*callers.Caller, *errcode.Error) {
	if a.callers != nil {
		if named := a.callers.value.Load().ByToken(token); named != nil {
			return named, nil
		}
	}
	listed := a.tokens != nil && (*a.tokens.value.Load())[token]
	lacksCertificate := a.clientCAs != nil && cert == nil
	switch {
	case lacksCertificate && (listed || a.callers == nil):
		return nil, ErrNoCertificate
	case listed:
		return a.unnamed, nil
	case a.tokens == nil && a.callers == nil: // this server asks for no token
		return a.unnamed, nil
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
	return errcode.New(errcode.Forbidden,
		`caller %s lacks the right read in namespace "*", which the metrics need`, c.Name)
}

// checkRight explains why c may not do something. counter may be empty.
func (s *Service) checkRight(c *callers.Caller, action callers.Action, namespace, counter string) *errcode.Error {
	forbid := func(format string, args ...any) *errcode.Error {
		return errcode.New(errcode.Forbidden, format, args...)
	}
	unnamed := c == s.access.unnamed
	switch {
	case c.May(action, namespace, counter):
		return nil
	case unnamed && action == callers.Admin:
		return forbid("only a caller with the right admin in the server's callers file may change counters")
	case unnamed && namespace != s.own.name:
		return forbid("only a caller in the server's callers file may use a namespace other than %q", s.own.name)
	case unnamed:
		return forbid("public IDs need credentials; give the server --token-file or --callers, and send a token")
	case c.May(action, namespace, ""):
		return forbid("caller %s lacks the right %s on counter %q in namespace %q", c.Name, action, counter, namespace)
	}
	return forbid("caller %s lacks the right %s in namespace %q", c.Name, action, namespace)
}
