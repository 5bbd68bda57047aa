// Package storeconf parses store URLs for every back end, so that passwords
// and TLS are spelled one way and no error quotes a secret.
//
// It does not use net/url's parser, which takes one host only and whose
// errors quote the whole URL.
package storeconf

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/firnid/firn/internal/text/human"
)

// MaxURLLen bounds a store URL, in bytes.
const MaxURLLen = 8 << 10

// URL is scheme://[user[:password]@]host[,host...][/path][?name=value&...].
type URL struct {
	Scheme string // in lower case
	User   string
	Hosts  []string // as written; see Addrs
	Path   string   // unescaped, without slashes at either end

	// password is a function so that printing a URL cannot show it.
	password func() string
	params   map[string]string
	known    []string
	// secretParam says that the query held a secret, which an unescaped '&'
	// may have spilled into what looks like another parameter.
	secretParam bool
}

var (
	schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]{0,31}$`)
	hostPattern   = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	paramPattern  = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	// settingsPattern finds a password that no '?' or user name comes before.
	settingsPattern = regexp.MustCompile(`(?i)^[^:?]*password=`)

	errEscape = errors.New("store URL has a '%' that starts no escape; write it as %25")
)

// Scheme returns a URL's scheme in lower case, and what follows the colon.
// Unless "//" follows, the scheme may be a user name: do not quote it.
func Scheme(raw string) (scheme, rest string, err error) {
	if len(raw) > MaxURLLen {
		return "", "", fmt.Errorf("store URL has %d bytes; the limit is %d", len(raw), MaxURLLen)
	}
	raw = human.Trim(raw)
	scheme, rest, found := strings.Cut(raw, ":")
	switch {
	case raw == "":
		return "", "", errors.New("store URL is empty")
	case strings.ContainsFunc(raw, unicode.IsControl):
		return "", "", errors.New("store URL has a line break or another control character")
	case raw[0] == '"' || raw[0] == '\'':
		return "", "", errors.New("store URL starts with a quotation mark; remove the quotes")
	case !found || !schemePattern.MatchString(scheme):
		return "", "", errors.New("store URL does not start with a scheme")
	}
	return strings.ToLower(scheme), rest, nil
}

// Parse splits a URL that has one of the given schemes.
func Parse(raw string, schemes ...string) (*URL, error) {
	want := strings.Join(schemes, ":// or ") + "://"
	scheme, rest, err := Scheme(raw)
	if err != nil {
		return nil, fmt.Errorf("%w; expected %s", err, want)
	}
	rest, slashes := strings.CutPrefix(rest, "//")
	if !slashes || !slices.Contains(schemes, scheme) {
		return nil, fmt.Errorf("store URL does not start with %s", want)
	}
	return split(scheme, rest)
}

func split(scheme, rest string) (*URL, error) {
	// An unescaped delimiter in a password would pass part of it off as a
	// host or a path, which errors do quote.
	at, end := strings.LastIndexByte(rest, '@'), strings.IndexAny(rest, "/?")
	if strings.Contains(rest, "#") || end >= 0 && at > end {
		return nil, errors.New("store URL is ambiguous: in a password or a parameter, write '/' as %2F, '?' as %3F, '#' as %23 and '@' as %40, or use password_file or password_env")
	}
	if settingsPattern.MatchString(rest) {
		return nil, fmt.Errorf("store URL has NAME=VALUE settings in place of a host; write %s://USER@HOST?NAME=VALUE", scheme)
	}
	u := &URL{Scheme: scheme, params: map[string]string{}}
	var err error
	if at >= 0 {
		user, escaped, _ := strings.Cut(rest[:at], ":")
		if u.User, err = url.PathUnescape(user); err != nil {
			return nil, errEscape
		}
		password, err := url.PathUnescape(escaped)
		if err != nil {
			return nil, errEscape
		}
		if password != "" {
			u.password = func() string { return password }
		}
	}
	rest, query, _ := strings.Cut(rest[at+1:], "?")
	hosts, path, _ := strings.Cut(rest, "/")
	if u.Path, err = url.PathUnescape(strings.Trim(path, "/")); err != nil {
		return nil, errEscape
	}
	for host := range strings.SplitSeq(hosts, ",") {
		if host = strings.TrimSpace(host); host != "" {
			u.Hosts = append(u.Hosts, host)
		}
	}
	if strings.Contains(path, "://") || strings.HasPrefix(path, "/") && strings.HasSuffix(hosts, ":") {
		return nil, fmt.Errorf("store URL has a second scheme; write %s://HOST:PORT,HOST:PORT", scheme)
	}
	if err := u.parseQuery(query); err != nil {
		return nil, err
	}
	return u, nil
}

func (u *URL) parseQuery(query string) error {
	for pair := range strings.SplitSeq(query, "&") {
		if pair == "" {
			continue
		}
		name, escaped, found := strings.Cut(pair, "=")
		if !found || !paramPattern.MatchString(name) {
			return errors.New("store URL has a parameter that is not NAME=VALUE; inside a value, write '&' as %26")
		}
		value, err := url.PathUnescape(escaped)
		if err != nil {
			return errEscape
		}
		if _, twice := u.lookup(name); twice {
			return fmt.Errorf("store URL has %s twice", u.describe(name))
		}
		u.params[name] = value
		lower := strings.ToLower(name)
		if strings.HasSuffix(lower, "password") {
			u.secretParam = true
		}
	}
	return nil
}

func (u *URL) lookup(name string) (string, bool) {
	for written := range u.params {
		if strings.EqualFold(written, name) {
			return written, true
		}
	}
	return "", false
}

func (u *URL) describe(param string) string {
	if u.secretParam {
		return "a parameter"
	}
	return fmt.Sprintf("the parameter %q", param)
}

// Addrs returns the hosts as host:port. There is at least one.
func (u *URL) Addrs(defaultPort int) ([]string, error) {
	if len(u.Hosts) == 0 {
		return nil, fmt.Errorf("store URL names no host; write %s://HOST:%d", u.Scheme, defaultPort)
	}
	addrs := make([]string, len(u.Hosts))
	for i, written := range u.Hosts {
		if !strings.Contains(written, ":") || strings.HasSuffix(written, "]") {
			written += ":" + strconv.Itoa(defaultPort)
		}
		// Neither part is quoted: "user:password" without a host looks the same.
		host, port, err := net.SplitHostPort(written)
		if err != nil || !hostPattern.MatchString(host) && net.ParseIP(host) == nil {
			return nil, fmt.Errorf("host %d of the store URL is not HOST, HOST:PORT or [IPV6]:PORT", i+1)
		}
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return nil, fmt.Errorf("the port of host %d of the store URL is not a number from 1 to 65535", i+1)
		}
		addrs[i] = net.JoinHostPort(host, port)
	}
	return addrs, nil
}

// Take removes a parameter, in any letter case, and returns its value or "".
func (u *URL) Take(name string) string {
	value, _ := u.take(name)
	return value
}

func (u *URL) take(name string) (string, bool) {
	u.known = append(u.known, name)
	written, found := u.lookup(name)
	value := u.params[written]
	delete(u.params, written)
	return value, found
}

// Rest returns the parameters not yet taken, for a driver that has its own.
func (u *URL) Rest() url.Values {
	rest := url.Values{}
	for name, value := range u.params {
		rest.Set(name, value)
	}
	return rest
}

// Done refuses any parameter not yet taken, and lists the known ones.
func (u *URL) Done() error {
	if len(u.params) == 0 {
		return nil
	}
	name := slices.Min(slices.Collect(maps.Keys(u.params)))
	return fmt.Errorf("store URL has %s that %s:// does not know; it knows %s", u.describe(name), u.Scheme, strings.Join(u.known, ", "))
}

// String leaves out the password and the parameters.
func (u *URL) String() string {
	s := u.Scheme + "://"
	if u.User != "" {
		s += url.PathEscape(u.User) + "@"
	}
	s += strings.Join(u.Hosts, ",")
	if u.Path != "" {
		s += "/" + u.Path
	}
	return s
}

// Redact returns a form of any store URL, even a wrong one, that is fit for a log.
func Redact(raw string) string {
	const unreadable = "(unreadable store URL)"
	scheme, rest, err := Scheme(raw)
	if err != nil {
		return unreadable
	}
	if scheme == "local" {
		return scheme + ":" + rest
	}
	rest, slashes := strings.CutPrefix(rest, "//")
	if !slashes {
		return unreadable
	}
	u, err := split(scheme, rest)
	if err == nil && len(u.Hosts) > 0 {
		_, err = u.Addrs(1)
	}
	if err != nil {
		return scheme + "://..."
	}
	return u.String()
}
