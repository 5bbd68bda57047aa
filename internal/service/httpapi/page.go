package httpapi

import (
	"crypto/sha256"
	_ "embed" // for the page's files
	"encoding/base64"
	"fmt"
	"html/template"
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
)

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"css":          func() template.CSS { return template.CSS(styleSheet()) },
		"time":         report.Time,
		"duration":     roughly,
		"layout":       decode.LayoutName,
		"counter":      report.NewCounter,
		"reservations": report.Reservations,
		"count":        human.Grouped[uint64],
		"number":       human.Grouped[int],
	}).Parse(pageHTML))
})

// styleSheet drops any CR from a Windows checkout, as browsers do before they
// take the digest.
func styleSheet() string { return strings.ReplaceAll(pageCSS, "\r", "") }

// pagePolicy allows the page its own style sheet and form, and no script at all.
var pagePolicy = sync.OnceValue(func() string {
	digest := sha256.Sum256([]byte(styleSheet()))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) +
		"'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
})

// page is what page.html shows.
type page struct {
	service.Overview
	Version string
	Now     time.Time
	Workers *workerMap

	Pasted    string
	Decoded   *decode.Result
	DecodeErr *errcode.Error
}

// pageBytes is the room that a page takes, with a worker map of the usual size.
const pageBytes = 1 << 20

func (h *Handler) servePage(x *exchange) *errcode.Error {
	w, ctx, query := x.w, x.r.Context(), x.r.URL.Query()
	x.call.Namespace = query.Get("namespace")
	overview, refusal := h.svc.Overview(ctx, x.call)
	if refusal != nil {
		return refusal
	}
	hold, refusal := h.policy.Hold(ctx, x.conn, pageBytes)
	if refusal != nil {
		return refusal
	}
	defer hold.Release()
	p := page{Overview: overview, Version: version.String(), Now: time.Now(), Pasted: human.Trim(query.Get("id"))}
	if listed := p.Listing.Found; listed != nil {
		p.Workers = newWorkerMap(listed, p.Status, p.Listing.At)
	}
	if p.Pasted != "" {
		x.call.Namespace = p.Status.Namespace
		result, refusal := h.svc.Decode(ctx, x.call, p.Pasted)
		p.DecodeErr = refusal
		if refusal == nil {
			p.Decoded = &result
		} else if refusal.Code == errcode.Forbidden {
			h.svc.Refused(x.call, refusal)
		}
	}
	h.sending(x, hold)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", pagePolicy())
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := pageTemplate().Execute(w, p); err != nil {
		h.policy.Log.Info("the status page was cut short", "error", err)
	}
	return nil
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
