package httpapi

import (
	"crypto/sha256"
	_ "embed" // for the page's files
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/internal/text/report"
	"github.com/firnid/firn/internal/version"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"css":          func() template.CSS { return template.CSS(inline(pageCSS)) },
		"script":       func() template.JS { return template.JS(inline(pageJS)) },
		"time":         report.Time,
		"duration":     roughly,
		"layout":       decode.LayoutName,
		"counter":      report.NewCounter,
		"reservations": report.Reservations,
		"count":        human.Grouped[uint64],
		"number":       human.Grouped[int],
	}).Parse(pageHTML))
})

// inline drops any CR from a Windows checkout, as browsers do before they take a digest.
func inline(file string) string { return strings.ReplaceAll(file, "\r", "") }

func digestSource(file string) string {
	digest := sha256.Sum256([]byte(inline(file)))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}

// pagePolicy allows the page its own style sheet, script and forms, and nothing else.
var pagePolicy = sync.OnceValue(func() string {
	return "default-src 'none'; style-src " + digestSource(pageCSS) + "; script-src " + digestSource(pageJS) +
		"; connect-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
})

// page is what page.html shows.
type page struct {
	service.Overview
	Version  string
	Now      time.Time
	Readable []string
	Workers  *workerMap

	Filter, Pasted string
	Decoded        []pastedID
}

// pastedID has a Result or an Err.
type pastedID struct {
	Text   string
	Result decode.Result
	Err    *errcode.Error
}

// maxPastedIDs is more than fit in the page's field.
const maxPastedIDs = 200

// pageBytes is the room that a page takes, with a worker map of the usual size.
const pageBytes = 1 << 20

func (h *Handler) servePage(x *exchange) *errcode.Error {
	ctx, query := x.r.Context(), x.r.URL.Query()
	x.call.Namespace = query.Get("namespace")
	filter := human.Trim(query.Get("counters"))
	overview, refusal := h.svc.Overview(ctx, x.call, filter)
	if refusal != nil {
		return refusal
	}
	hold, refusal := h.policy.Hold(ctx, x.conn, pageBytes)
	if refusal != nil {
		return refusal
	}
	defer hold.Release()
	p := page{
		Overview: overview, Version: version.String(), Now: time.Now(), Readable: h.svc.Readable(x.call.Caller),
		Filter: filter, Pasted: human.Trim(query.Get("id")),
	}
	p.Metrics = p.Metrics || h.opts.OpenMetrics
	if listed := p.Listing.Found; listed != nil {
		p.Workers = newWorkerMap(listed, p.Status, p.Listing.At)
	}
	x.call.Namespace = p.Status.Namespace
	p.Decoded = h.decodePasted(x, p.Pasted)
	h.sending(x, hold)
	h.draw(x.w, http.StatusOK, "page", p)
	return nil
}

// decodePasted reads one ID, or else each that it finds in a log line or a URL.
func (h *Handler) decodePasted(x *exchange, pasted string) []pastedID {
	if pasted == "" {
		return nil
	}
	read := func(text string) pastedID {
		result, refusal := h.svc.Decode(x.r.Context(), x.call, text)
		if refusal != nil && refusal.Code == errcode.Forbidden {
			h.svc.Refused(x.call, refusal)
		}
		return pastedID{text, result, refusal}
	}
	whole := read(pasted)
	found := decode.Scan([]byte(pasted))
	if whole.Err == nil || whole.Err.Code != errcode.BadID || len(found) == 0 {
		return []pastedID{whole}
	}
	var all []pastedID
	for _, text := range found[:min(len(found), maxPastedIDs)] {
		all = append(all, read(string(text)))
	}
	return all
}

// drawRefusal tells a person in a browser what went wrong, and what they may read.
func (h *Handler) drawRefusal(x *exchange, refusal *errcode.Error) {
	var readable []string
	if x.call.Caller != nil {
		readable = h.svc.Readable(x.call.Caller)
	}
	status := setErrorHeaders(x.w, x.r, refusal)
	h.draw(x.w, status, "refusal", struct {
		Refusal  *errcode.Error
		Readable []string
	}{refusal, readable})
}

func (h *Handler) draw(w http.ResponseWriter, status int, name string, data any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", pagePolicy())
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	if err := pageTemplate().ExecuteTemplate(w, name, data); err != nil {
		h.policy.Log.Info("the status page was cut short", "error", err)
	}
}

func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 365*day:
		return "a year or more"
	case d >= 2*day:
		return fmt.Sprintf("%d days", d/day)
	case d.Abs() >= time.Hour:
		return strings.Replace(strings.TrimSuffix(d.Round(time.Minute).String(), "0s"), "h0m", "h", 1)
	case d.Abs() >= time.Minute:
		return d.Round(time.Second).String()
	case d.Abs() >= time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Millisecond).String()
}
