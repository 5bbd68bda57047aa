package server

import (
	"crypto/sha256"
	_ "embed" // for the page's files
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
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
		"css":      func() template.CSS { return template.CSS(styleSheet()) },
		"time":     func(t time.Time) string { return t.UTC().Format(decode.TimeFormat) },
		"duration": roughly,
		"count":    human.Grouped[uint64],
		"number":   human.Grouped[int],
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
	Version string
	Now     time.Time
	Status  firn.Status
	Unready *errcode.Error

	Workers    *workerMap
	ListedAt   time.Time
	ListingErr error

	Pasted    string
	Decoded   *decode.Result
	DecodeErr *errcode.Error
}

func (s *Server) servePage(w http.ResponseWriter, r *http.Request, _ string) *errcode.Error {
	listed := s.census.get(r.Context(), time.Second, time.Second)
	p := page{
		Version: version.String(), Now: time.Now(), Status: s.issuer.status(), Unready: s.issuer.unready(),
		ListedAt: listed.at, ListingErr: listed.err, Pasted: strings.TrimSpace(r.URL.Query().Get("id")),
	}
	if listed.namespace != nil {
		p.Workers = newWorkerMap(listed.namespace, p.Status, listed.at)
	}
	if p.Pasted != "" {
		var result decode.Result
		if result, p.DecodeErr = s.decode(p.Pasted, listed.namespace); p.DecodeErr == nil {
			p.Decoded = &result
		}
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", pagePolicy())
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := pageTemplate().Execute(w, p); err != nil {
		s.log.Info("the status page was cut short", "error", err)
	}
	return nil
}

func roughly(d time.Duration) string {
	if d.Abs() < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(100 * time.Millisecond).String()
}
