package httpapi

import (
	"math"
	"mime"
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
	header := strings.ToLower(strings.Join(accept, ","))
	if !strings.Contains(header, "text/plain") {
		return false
	}
	best, bestQuality := "", 0.0
	for item := range strings.SplitSeq(header, ",") {
		media, params, _ := mime.ParseMediaType(item)
		if media != "text/plain" && media != "application/json" {
			continue
		}
		quality := 1.0
		if q, given := params["q"]; given {
			quality, _ = strconv.ParseFloat(q, 64) // unreadable counts as unwanted
		}
		if quality > bestQuality {
			best, bestQuality = media, quality
		}
	}
	return best == "text/plain"
}

// buffered reports whether the caller will keep a counter's IDs for later.
func (x *exchange) buffered() bool { return strings.EqualFold(x.r.Header.Get("Firn-Buffered"), "true") }

// arguments are the parameters of a query, by their names in lower case.
type arguments map[string]string

// query reads the named parameters, and gives the call its namespace. It
// refuses any other, since a misspelt one would silently yield the default.
func (x *exchange) query(names ...string) (arguments, *errcode.Error) {
	if x.r.URL.RawQuery == "" {
		return nil, nil
	}
	values, err := url.ParseQuery(x.r.URL.RawQuery)
	if err != nil {
		return nil, errcode.New(errcode.BadRequest, "cannot read the query: %v", err)
	}
	delete(values, "_") // the customary cache buster
	args := arguments{}
	for key, texts := range values {
		name := strings.ToLower(strings.TrimSpace(key))
		if name != "namespace" && !slices.Contains(names, name) {
			known := strings.Join(slices.Concat(names, []string{"namespace"}), ", ")
			return nil, errcode.New(errcode.BadRequest, "unknown parameter %.40q; this route takes %s", key, known)
		}
		if args.has(name) || len(texts) > 1 {
			return nil, errcode.New(errcode.BadRequest, "%s is given twice", name)
		}
		args[name] = strings.TrimSpace(texts[0])
	}

	x.call.Namespace = args["namespace"]
	// An unset variable in a URL must not quietly select another ID space.
	if args.has("namespace") && x.call.Namespace == "" {
		return nil, errcode.New(errcode.BadRequest, "namespace is empty; leave it out for the server's own")
	}
	if name := x.call.Echo(); name != "" {
		x.w.Header()["Firn-Namespace"] = []string{name}
	}
	return args, nil
}

func (a arguments) has(name string) bool {
	_, given := a[name]
	return given
}

// count reads a number from 1 to limit, and returns absent if there is none.
func (a arguments) count(name string, absent, limit int) (int, *errcode.Error) {
	if !a.has(name) {
		return absent, nil
	}
	return service.ParseCount(name, a[name], limit)
}

// id reads a 64-bit number that is not negative.
func (a arguments) id(name string) (int64, *errcode.Error) {
	n, err := strconv.ParseInt(a[name], 10, 64)
	if err != nil || n < 0 {
		return 0, errcode.New(errcode.BadRequest,
			"%s must be a whole number from 0 to %d, not %.40q", name, int64(math.MaxInt64), a[name])
	}
	return n, nil
}

// flag reads true or false, and returns false if there is neither.
func (a arguments) flag(name string) (bool, *errcode.Error) {
	if !a.has(name) {
		return false, nil
	}
	on, err := strconv.ParseBool(a[name])
	if err != nil {
		return false, errcode.New(errcode.BadRequest, "%s must be true or false, not %.40q", name, a[name])
	}
	return on, nil
}
