package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
)

const identityHeader = "Firn-Namespace-Identity"

func (s *Server) serveIDs(w http.ResponseWriter, r *http.Request, _ string) *errcode.Error {
	args, refusal := parseQuery(r.URL.RawQuery, "count", "kind")
	if refusal != nil {
		return refusal
	}
	var o order
	if args[1].given {
		if o.kind, refusal = parseKind(args[1].text); refusal != nil {
			return refusal
		}
	}
	return s.serveOrder(w, r, o, args[0])
}

func (s *Server) serveCounterIDs(w http.ResponseWriter, r *http.Request, name string) *errcode.Error {
	args, refusal := parseQuery(r.URL.RawQuery, "count")
	if refusal != nil {
		return refusal
	}
	return s.serveOrder(w, r, order{kind: kindCounter, counter: name}, args[0])
}

func (s *Server) serveOrder(w http.ResponseWriter, r *http.Request, o order, count argument) (refusal *errcode.Error) {
	if o.count, refusal = count.number("count", 1, s.cfg.MaxCount); refusal != nil {
		return refusal
	}
	start := time.Now()
	b, refusal := s.issue(r.Context(), o)
	s.metrics.observe(overHTTP, callIssue, start)
	if refusal != nil {
		return refusal
	}
	defer b.release()
	if b.from != nil {
		w.Header()[identityHeader] = b.from.identityHeader
	}
	if prefersText(r.Header["Accept"]) {
		b.text = append(b.appendText(b.text[:0], "\n"), '\n')
		writeReply(w, typeText, b.text)
	} else {
		b.text = append(b.appendText(append(b.text[:0], `{"ids":["`...), `","`), "\"]}\n"...)
		writeReply(w, typeJSON, b.text)
	}
	return nil
}

func (s *Server) serveBlock(w http.ResponseWriter, r *http.Request, name string) *errcode.Error {
	defer s.metrics.observe(overHTTP, callLeaseBlock, time.Now())
	args, refusal := parseQuery(r.URL.RawQuery, "size")
	if refusal != nil {
		return refusal
	}
	size, refusal := args[0].number("size", defaultBlockSize, counter.MaxBlockSize)
	if refusal != nil {
		return refusal
	}
	block, from, refusal := s.leaseBlock(r.Context(), name, size)
	if refusal != nil {
		return refusal
	}
	w.Header()[identityHeader] = from.identityHeader
	writeReply(w, typeJSON, fmt.Appendf(nil, `{"first":"%d","last":"%d"}`+"\n", block.First, block.Last))
	return nil
}

func (s *Server) serveDecode(w http.ResponseWriter, r *http.Request, id string) *errcode.Error {
	defer s.metrics.observe(overHTTP, callDecode, time.Now())
	if _, refusal := parseQuery(r.URL.RawQuery); refusal != nil {
		return refusal
	}
	result, refusal := s.decode(id, nil)
	if refusal != nil {
		return refusal
	}
	writeReply(w, typeJSON, append(result.AppendJSON(nil), '\n'))
	return nil
}

// lengthKnownUpTo is the size of body whose length net/http works out itself.
const lengthKnownUpTo = 2048

// writeReply always states the length, so that a caller can tell a reply that
// was cut off. Half an ID is another ID.
func writeReply(w http.ResponseWriter, contentType []string, body []byte) {
	h := w.Header()
	h["Content-Type"] = contentType
	if len(body) > lengthKnownUpTo {
		h["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	_, _ = w.Write(body) // the caller has gone
}

// prefersText reports whether Accept ranks plain text above JSON. Popular
// clients list both, JSON first, and expect JSON.
func prefersText(accept []string) bool {
	best, text := 0.0, false
	for _, header := range accept {
		for item := range strings.SplitSeq(header, ",") {
			media, params, _ := strings.Cut(strings.ToLower(item), ";")
			media = strings.TrimSpace(media)
			if media != "text/plain" && media != "application/json" {
				continue
			}
			quality := 1.0
			for param := range strings.SplitSeq(params, ";") {
				if q, ok := strings.CutPrefix(strings.TrimSpace(param), "q="); ok {
					quality, _ = strconv.ParseFloat(q, 64) // unreadable counts as unwanted
				}
			}
			if quality > best {
				best, text = quality, media == "text/plain"
			}
		}
	}
	return text
}

// argument is one parameter of a query.
type argument struct {
	text  string
	given bool
}

// parseQuery returns the named parameters, in order. It refuses any other,
// since a misspelt one would silently yield the default.
func parseQuery(query string, names ...string) (args [2]argument, _ *errcode.Error) {
	for pair := range strings.SplitSeq(query, "&") {
		key, text, _ := strings.Cut(pair, "=")
		if pair == "" || key == "_" { // "_" is the customary cache buster
			continue
		}
		key = unescape(key)
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) })
		switch {
		case len(names) == 0:
			return args, refuse(errcode.BadRequest, "unknown parameter %.40q; this route takes none", key)
		case i < 0:
			return args, refuse(errcode.BadRequest, "unknown parameter %.40q; this route takes %s", key, strings.Join(names, " and "))
		case args[i].given:
			return args, refuse(errcode.BadRequest, "%s is given twice", strings.ToLower(key))
		}
		args[i] = argument{unescape(text), true}
	}
	return args, nil
}

// unescape leaves a broken escape as it is, for the parameter's own check to refuse.
func unescape(s string) string {
	if plain, err := url.QueryUnescape(s); err == nil {
		s = plain
	}
	return strings.TrimSpace(s)
}

func (a argument) number(name string, absent, limit int) (int, *errcode.Error) {
	if !a.given {
		return absent, nil
	}
	n, err := strconv.Atoi(a.text)
	if err != nil || n < 1 || n > limit {
		return 0, badCount(name, a.text, limit)
	}
	return n, nil
}
