package server

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/service/errcode"
)

// Header values that every reply shares, so that none allocates its own.
var (
	noStore   = []string{"no-store"}
	typeJSON  = []string{"application/json"}
	typeText  = []string{"text/plain; charset=utf-8"}
	getOnly   = []string{http.MethodGet, http.MethodHead}
	postOnly  = []string{http.MethodPost}
	getOrPost = []string{http.MethodGet, http.MethodHead, http.MethodPost}
)

// route is one path of the HTTP service.
type route struct {
	// path may hold one "{}", which stands for a segment that serve receives.
	path    string
	methods []string
	open    bool // to callers without a token or a certificate
	serve   func(w http.ResponseWriter, r *http.Request, segment string) *errcode.Error
}

func (s *Server) routes() []route {
	metrics := promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{})
	return []route{
		{"/v1/ids", getOrPost, false, s.serveIDs},
		{"/v1/counters/{}/ids", postOnly, false, s.serveCounterIDs},
		{"/v1/counters/{}/blocks", postOnly, false, s.serveBlock},
		{"/v1/decode/{}", getOnly, false, s.serveDecode},
		{"/healthz", getOnly, true, serveOK},
		{"/readyz", getOnly, true, s.serveReady},
		{"/metrics", getOnly, s.cfg.OpenMetrics, func(w http.ResponseWriter, r *http.Request, _ string) *errcode.Error {
			metrics.ServeHTTP(w, r)
			return nil
		}},
		{"/openapi.yaml", getOnly, false, serveOpenAPI},
		{"/", getOnly, false, s.servePage},
	}
}

func (r *route) match(path string) (segment string, ok bool) {
	prefix, suffix, hasSegment := strings.Cut(r.path, "{}")
	if !hasSegment {
		return "", path == r.path
	}
	rest, hasPrefix := strings.CutPrefix(path, prefix)
	segment, hasSuffix := strings.CutSuffix(rest, suffix)
	return segment, hasPrefix && hasSuffix && !strings.Contains(segment, "/")
}

// router stands in for http.ServeMux, whose own refusals and redirects would
// not have the service's one shape of error.
type router struct {
	s      *Server
	routes []route
}

func (rt router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header()["Cache-Control"] = noStore
	if rt.s.issuer.draining.Load() {
		// Behind a load balancer, only a new connection reaches another server.
		w.Header().Set("Connection", "close")
	}
	if refusal := rt.dispatch(w, r); refusal != nil {
		rt.s.metrics.refused(refusal)
		writeError(w, r, refusal)
	}
}

func (rt router) dispatch(w http.ResponseWriter, r *http.Request) *errcode.Error {
	var found *route
	var segment string
	for i := range rt.routes {
		if seg, ok := rt.routes[i].match(r.URL.Path); ok {
			found, segment = &rt.routes[i], seg
			break
		}
	}
	if rt.s.access.restricted() && (found == nil || !found.open) {
		if refusal := rt.s.access.check(r.TLS, authorization(r)); refusal != nil {
			return refusal
		}
	}
	if found == nil {
		return refuse(errcode.NotFound, "there is nothing at %.100q; /openapi.yaml lists the routes", r.URL.Path)
	}
	if !slices.Contains(found.methods, r.Method) {
		allowed := strings.Join(found.methods, ", ")
		w.Header().Set("Allow", allowed)
		return refuse(errcode.MethodNotAllowed, "this route takes %s, not %.20q", allowed, r.Method)
	}
	if refusal := checkBody(w, r); refusal != nil {
		return refusal
	}
	return found.serve(w, r, segment)
}

// authorization lets a browser show a token as its password, on the status
// page alone: a browser would also send it along with other sites' requests.
func authorization(r *http.Request) []string {
	if _, token, ok := r.BasicAuth(); ok && r.URL.Path == "/" {
		return []string{"Bearer " + token}
	}
	return r.Header["Authorization"]
}

// checkBody refuses a body that holds anything. To ignore {"count":100} would
// quietly return one ID.
func checkBody(w http.ResponseWriter, r *http.Request) *errcode.Error {
	if r.ContentLength == 0 {
		return nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if errors.As(err, new(*http.MaxBytesError)) {
		return refuse(errcode.BodyTooLarge, "the body is over the limit of %d bytes; no route needs one", maxRequestBytes)
	}
	if err != nil {
		return refuse(errcode.BadRequest, "cannot read the body: %v", err)
	}
	switch strings.Join(strings.Fields(strings.TrimPrefix(string(body), "\uFEFF")), "") {
	case "", "{}", "null": // what JSON clients send for no arguments
		return nil
	}
	return refuse(errcode.BadRequest, "arguments go in the query, as in /v1/ids?count=100, not in the body")
}

func writeError(w http.ResponseWriter, r *http.Request, refusal *errcode.Error) {
	status, _ := refusal.Code.Statuses()
	h := w.Header()
	h["Content-Type"] = typeJSON
	h.Set("X-Content-Type-Options", "nosniff")
	switch {
	case status == http.StatusServiceUnavailable:
		h.Set("Retry-After", "1")
	case status == http.StatusUnauthorized && r.URL.Path == "/" && refusal != errNoCertificate:
		h.Set("WWW-Authenticate", `Basic realm="Firn: any user name, and a token as the password"`)
	case status == http.StatusUnauthorized:
		h.Set("WWW-Authenticate", `Bearer realm="firn"`)
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]*errcode.Error{"error": refusal}) // the caller has gone
}

func serveOK(w http.ResponseWriter, _ *http.Request, _ string) *errcode.Error {
	writeReply(w, typeText, []byte("ok\n"))
	return nil
}

func (s *Server) serveReady(w http.ResponseWriter, r *http.Request, _ string) *errcode.Error {
	refusal := s.issuer.unready()
	if refusal == nil {
		return serveOK(w, r, "")
	}
	if s.access.check(r.TLS, authorization(r)) != nil {
		// The full message can name the store, which is not for strangers.
		refusal = refuse(refusal.Code, "not ready")
	}
	writeError(w, r, refusal) // not returned: a probe is not a refused call
	return nil
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request, _ string) *errcode.Error {
	writeReply(w, []string{"application/yaml"}, []byte(firnv1.OpenAPI()))
	return nil
}

func (s *Server) newHTTPServer() *http.Server {
	return &http.Server{
		Handler:        router{s, s.routes()},
		TLSConfig:      s.access.tlsConfig("h2", "http/1.1"),
		HTTP2:          &http.HTTP2Config{MaxConcurrentStreams: maxCallsOnConnection},
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    requestTimeout,
		WriteTimeout:   s.stallTimeout,
		IdleTimeout:    idleTimeout,
		ErrorLog:       slog.NewLogLogger(s.log.Handler(), slog.LevelInfo),
	}
}

func serveHTTP(server *http.Server, l net.Listener) error {
	var err error
	if server.TLSConfig != nil {
		err = server.ServeTLS(l, "", "")
	} else {
		err = server.Serve(l)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
