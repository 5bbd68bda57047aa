package httpapi

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/errcode"
)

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

// buffered reports whether the caller will keep a counter's IDs for later. It
// says so in a header, because the first release refuses an unknown parameter.
func (x *exchange) buffered() bool { return strings.EqualFold(x.r.Header.Get("Firn-Buffered"), "true") }

// argument is one parameter of a query.
type argument struct {
	text  string
	given bool
}

// query returns the named parameters, in order, and gives the call its
// namespace. It refuses any other, since a misspelt one would silently yield
// the default.
func (x *exchange) query(names ...string) (args [4]argument, _ *errcode.Error) {
	namespace := len(names)
	for pair := range strings.SplitSeq(x.r.URL.RawQuery, "&") {
		key, text, _ := strings.Cut(pair, "=")
		if pair == "" || key == "_" { // "_" is the customary cache buster
			continue
		}
		key = unescape(key)
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) })
		if strings.EqualFold(key, "namespace") {
			i = namespace
		}
		switch {
		case i < 0:
			return args, errcode.New(errcode.BadRequest, "unknown parameter %.40q; this route takes %s", key, strings.Join(append(slices.Clone(names), "namespace"), ", "))
		case args[i].given:
			return args, errcode.New(errcode.BadRequest, "%s is given twice", strings.ToLower(key))
		}
		args[i] = argument{unescape(text), true}
	}
	// An unset variable in a URL must not quietly select another ID space.
	if x.call.Namespace = args[namespace].text; args[namespace].given && x.call.Namespace == "" {
		return args, errcode.New(errcode.BadRequest, "namespace is empty; leave it out for the server's own")
	}
	if name := x.call.Echo(); name != "" {
		x.w.Header()["Firn-Namespace"] = []string{name}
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
	return service.ParseCount(name, a.text, limit)
}
