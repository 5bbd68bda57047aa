// Package httpapi words the service for HTTP, and draws its status page.
package httpapi

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/conns"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/human"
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

// Options are the settings that only HTTP has.
type Options struct {
	// Metrics serves /metrics, to anyone if OpenMetrics is set.
	Metrics     http.Handler
	OpenMetrics bool
	// Leaf adds the routes of Meituan's Leaf.
	Leaf bool
}

// Handler serves every route.
type Handler struct {
	svc     *service.Service
	policy  *conns.Policy
	opts    Options
	routes  []route
	ids     route // the busiest, which is found without the mux
	mux     http.ServeMux
	origins http.CrossOriginProtection
}

// route is one path of the HTTP service.
type route struct {
	// pattern is as for [http.ServeMux]. It has no method, because the mux's own
	// refusal of one would not have the service's shape of error.
	pattern string
	methods []string
	traits  traits
	serve   func(*exchange) *errcode.Error
}

type traits uint8

const (
	open   traits = 1 << iota // to callers without a token or a certificate
	probe                     // answered even beyond the limit of connections
	change                    // refused to other sites' pages, for which a browser would show its certificate
)

// exchange is one request and its reply.
type exchange struct {
	w    http.ResponseWriter
	r    *http.Request
	call service.Call
	conn *conns.Conn // nil on an embedder's server
}

// New returns the handler of every route.
func New(svc *service.Service, policy *conns.Policy, opts Options) *Handler {
	h := &Handler{svc: svc, policy: policy, opts: opts}
	metrics := probe
	if opts.OpenMetrics {
		metrics |= open
	}
	h.ids = route{"/v1/ids", getOrPost, 0, h.serveIDs}
	h.routes = []route{
		h.ids,
		{"/v1/counters/{name}/ids", postOnly, 0, h.serveCounterIDs},
		{"/v1/counters/{name}/blocks", postOnly, 0, h.serveBlock},
		{"/v1/counters/{name}/numbers", postOnly, 0, h.serveNumbers},
		{"/v1/counters/{name}/create", postOnly, change, h.serveCreate},
		{"/v1/counters/{name}/raise", postOnly, change, h.serveRaise},
		{"/v1/counters/{name}/limit", postOnly, change, h.serveKeyLimit},
		{"/v1/counters/{name}/retire", postOnly, change, serveCounter(svc.RetireCounter)},
		{"/v1/counters/{name}/revive", postOnly, change, serveCounter(svc.ReviveCounter)},
		{"/v1/counters/{name}", getOnly, 0, serveCounter(svc.Counter)},
		{"/v1/counters", getOnly, 0, h.serveCounters},
		{"/v1/workers", getOnly, 0, h.serveWorkers},
		{"/v1/decode/{id}", getOnly, 0, h.serveDecode},
		{"/v1/layout", getOnly, 0, h.serveLayout},
		{"/v1/public/encode/{id}", getOnly, 0, h.serveEncodePublic},
		{"/v1/public/decode/{id}", getOnly, 0, h.serveDecodePublic},
		{"/healthz", getOnly, open | probe, serveOK},
		{"/readyz", getOnly, open | probe, h.serveReady},
		{"/metrics", getOnly, metrics, h.serveMetrics},
		{"/openapi.yaml", getOnly, 0, serveOpenAPI},
		{"/{$}", getOnly, 0, h.servePage},
	}
	if opts.Leaf {
		h.routes = append(h.routes,
			route{"/api/snowflake/get/{name}", getOrPost, 0, h.serveLeaf(service.Snowflake)},
			route{"/api/segment/get/{name}", getOrPost, 0, h.serveLeaf(service.Counter)})
	}
	for _, r := range h.routes {
		h.handle(r)
	}
	h.handle(route{pattern: "/"})
	return h
}

func (h *Handler) handle(rt route) {
	h.mux.HandleFunc(rt.pattern, func(w http.ResponseWriter, r *http.Request) { h.answer(w, r, &rt) })
}

// Routes returns each route's methods by its pattern.
func (h *Handler) Routes() map[string][]string {
	methods := map[string][]string{}
	for _, r := range h.routes {
		methods[r.pattern] = r.methods
	}
	return methods
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == h.ids.pattern && r.URL.RawPath == "" {
		h.answer(w, r, &h.ids)
		return
	}
	// The mux would redirect a path such as /v1/counters//ids, which comes of an
	// unset variable, to another route.
	if p := r.URL.EscapedPath(); !path.IsAbs(p) || path.Clean(p) != p {
		h.answer(w, r, &route{})
		return
	}
	h.mux.ServeHTTP(w, r)
}

// answer serves a request by a route, which has no serve if none matched.
func (h *Handler) answer(w http.ResponseWriter, r *http.Request, rt *route) {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	x := &exchange{w: w, r: r, conn: conns.Of(local), call: service.Call{Protocol: service.HTTP, Peer: r.RemoteAddr}}
	w.Header()["Cache-Control"] = noStore
	if h.svc.Shedding() || x.conn != nil && (x.conn.Spare || x.conn.Old()) {
		w.Header().Set("Connection", "close")
	}
	refusal := h.admit(x, rt)
	if refusal == nil {
		refusal = rt.serve(x)
	}
	if refusal == nil {
		return
	}
	h.svc.Refused(x.call, refusal)
	if refusal.Code == errcode.Fenced { // A server that lives on its counters is not shedding.
		w.Header().Set("Connection", "close")
	}
	if forBrowsers(r) && strings.Contains(r.Header.Get("Accept"), "text/html") {
		h.drawRefusal(x, refusal)
		return
	}
	writeError(w, r, refusal)
}

// admit finds the caller, and makes the checks that all routes share.
func (h *Handler) admit(x *exchange, rt *route) *errcode.Error {
	if x.conn != nil && x.conn.Spare && rt.traits&probe == 0 {
		return service.ErrCrowded
	}
	caller, refusal := h.svc.Authenticate(x.r.TLS, token(x.r))
	if refusal != nil && rt.traits&open == 0 {
		return refusal
	}
	x.call.Caller = caller
	if rt.serve == nil {
		return errcode.New(errcode.NotFound, "there is nothing at %.100q; /openapi.yaml lists the routes", x.r.URL.Path)
	}
	if !slices.Contains(rt.methods, x.r.Method) {
		allowed := strings.Join(rt.methods, ", ")
		x.w.Header().Set("Allow", allowed)
		return errcode.New(errcode.MethodNotAllowed, "this route takes %s, not %.20q", allowed, x.r.Method)
	}
	if rt.traits&change != 0 && h.origins.Check(x.r) != nil {
		return errcode.New(errcode.Forbidden, "a page of another site may not change counters")
	}
	return checkBody(x.w, x.r)
}

// forBrowsers reports whether a request is for the status page, or for what that links to.
func forBrowsers(r *http.Request) bool {
	return r.URL.Path == "/" || r.URL.Path == "/metrics" || r.URL.Path == "/openapi.yaml"
}

// token lets a browser show a token as its password, but not on a route that
// issues or changes anything: it would also send it along with other sites' requests.
func token(r *http.Request) string {
	if forBrowsers(r) {
		if _, password, ok := r.BasicAuth(); ok {
			return strings.TrimSpace(password)
		}
	}
	return service.BearerToken(r.Header["Authorization"])
}

// sending starts the time that the caller has to read a reply.
func (h *Handler) sending(x *exchange, hold *conns.Hold) {
	hold.Sending()
	if hold != nil && x.conn == nil {
		// It fails if an embedder's writer has no deadlines.
		_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(h.policy.Stall))
	}
}

// checkBody refuses a body that holds anything. To ignore {"count":100} would
// quietly return one ID.
func checkBody(w http.ResponseWriter, r *http.Request) *errcode.Error {
	if r.ContentLength == 0 {
		return nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, conns.MaxRequestBytes))
	if errors.As(err, new(*http.MaxBytesError)) {
		return errcode.New(errcode.BodyTooLarge,
			"the body is over the limit of %d bytes; no route needs one", conns.MaxRequestBytes)
	}
	if err != nil {
		return errcode.New(errcode.BadRequest, "cannot read the body: %v", err)
	}
	switch strings.Join(strings.Fields(human.Trim(string(body))), "") {
	case "", "{}", "null": // what JSON clients send for no arguments
		return nil
	}
	return errcode.New(errcode.BadRequest, "arguments go in the query, as in /v1/ids?count=100, not in the body")
}

func writeError(w http.ResponseWriter, r *http.Request, refusal *errcode.Error) {
	w.Header()["Content-Type"] = typeJSON
	w.WriteHeader(setErrorHeaders(w, r, refusal))
	_ = json.NewEncoder(w).Encode(map[string]*errcode.Error{"error": refusal}) // the caller has gone
}

func setErrorHeaders(w http.ResponseWriter, r *http.Request, refusal *errcode.Error) (status int) {
	status, _ = refusal.Code.Statuses()
	h := w.Header()
	h.Set("X-Content-Type-Options", "nosniff")
	switch {
	case status == http.StatusServiceUnavailable:
		h.Set("Retry-After", "1")
	case status == http.StatusTooManyRequests:
		h.Set("Retry-After", strconv.Itoa(int(math.Ceil(refusal.RetryAfter.Seconds()))))
	case status == http.StatusUnauthorized && forBrowsers(r) && refusal != service.ErrNoCertificate:
		h.Set("WWW-Authenticate", `Basic realm="Firn: any user name, and a token as the password"`)
	case status == http.StatusUnauthorized:
		h.Set("WWW-Authenticate", `Bearer realm="firn"`)
	}
	return status
}

func serveOK(x *exchange) *errcode.Error {
	writeReply(x.w, typeText, []byte("ok\n"))
	return nil
}

func (h *Handler) serveReady(x *exchange) *errcode.Error {
	refusal := h.svc.Unready()
	if refusal == nil {
		return serveOK(x)
	}
	if x.call.Caller == nil || !h.svc.MayRead(x.call.Caller) {
		// The full message can name the store, which is not for strangers.
		refusal = errcode.New(refusal.Code, "not ready")
	}
	writeError(x.w, x.r, refusal) // not returned: a probe is not a refused call
	return nil
}

// scrapeBytes is the room that a scrape takes. It counts as a small reply, so
// that it never waits behind batches.
const scrapeBytes = 64 << 10

func (h *Handler) serveMetrics(x *exchange) *errcode.Error {
	if !h.opts.OpenMetrics {
		if refusal := h.svc.MayReadMetrics(x.call.Caller); refusal != nil {
			return refusal
		}
	}
	hold, refusal := h.policy.Hold(x.r.Context(), x.conn, scrapeBytes)
	if refusal != nil {
		return refusal
	}
	defer hold.Release()
	h.sending(x, hold)
	h.opts.Metrics.ServeHTTP(x.w, x.r)
	return nil
}

var openAPI = sync.OnceValue(func() []byte { return []byte(firnv1.OpenAPI()) })

func serveOpenAPI(x *exchange) *errcode.Error {
	writeReply(x.w, []string{"application/yaml"}, openAPI())
	return nil
}

// NewServer returns a server for h alone.
func (h *Handler) NewServer() *http.Server {
	return &http.Server{
		Handler:        h,
		TLSConfig:      h.svc.TLSConfig("h2", "http/1.1"),
		HTTP2:          &http.HTTP2Config{MaxConcurrentStreams: conns.MaxCalls, WriteByteTimeout: h.policy.Stall},
		MaxHeaderBytes: conns.MaxHeaderBytes,
		ReadTimeout:    conns.RequestTimeout,
		WriteTimeout:   h.policy.Stall,
		IdleTimeout:    h.policy.IdleTimeout,
		ErrorLog:       slog.NewLogLogger(h.policy.Log.Handler(), slog.LevelInfo),
	}
}

// Serve runs a server from [Handler.NewServer] until it is shut down.
func Serve(server *http.Server, l net.Listener) error {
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
