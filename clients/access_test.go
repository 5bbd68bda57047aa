//go:build unix

package clients_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/idserver"
)

func TestRevokedToken(t *testing.T) {
	t.Parallel()
	const oldToken, newToken = "the-old-token-for-tests", "the-new-token-for-tests"
	ds, store := startDrivers(t), newStore(t)
	fileA, fileB := writeFile(t, oldToken), writeFile(t, oldToken)
	both := []*server{serve(t, store, "--token-file", fileA), serve(t, store, "--token-file", fileB)}
	ds.each("is let in", func(d *driver) {
		d.open(patient, both, "token=\ufeff"+oldToken+" ")
		d.ids(series, "batch", "1")
	})
	idserver.Replace(t, fileA, newToken)
	both[0].await(t, "/v1/ids", oldToken, "unauthenticated")
	ds.each("goes on while one server has it", func(d *driver) { d.ids(series, "batch", "1") })
	idserver.Replace(t, fileB, newToken)
	both[1].await(t, "/v1/ids", oldToken, "unauthenticated")
	ds.each("is refused at once", func(d *driver) {
		if r := d.expect("unauthenticated", once, "next")[0]; r.took > patient/2 || strings.Contains(r.text, oldToken) {
			d.Errorf("got %v", r)
		}
		if d.name != "go" {
			own := writeFile(d, oldToken)
			d.open(patient, both, "token-file="+own)
			d.expect("unauthenticated", once, "next")
			idserver.Replace(d, own, newToken+"\r\n")
			d.ids(once, "next")
		}
	})
}

// callersFile has one caller, whose token is [idserver.Token].
func callersFile(tb testing.TB, rest string) string {
	return writeFile(tb, fmt.Sprintf("callers:\n  - name: shop\n    token_sha256: [\"%x\"]\n    %s\n", sha256.Sum256([]byte(idserver.Token)), rest))
}

func TestQuota(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t), newStore(t)
	callers := callersFile(t, "allow: [{namespace: default, actions: [issue]}]\n    ids_per_second: 100")
	ds.each("waits as told", func(d *driver) {
		s := serve(d, store, "--callers", callers, "--node", d.name)
		d.open(patient, []*server{s}, "token="+idserver.Token)
		d.ids(load{callers: 1, each: 3}, "batch", "100")
		const refusals = `firn_server_errors_total{code="rate_limited"}`
		if n := s.metric(d, refusals); n > 4 {
			d.Errorf("the server had to refuse %d requests", n)
		}

		// This leaves a debt of a minute, which no call should sit out.
		d.open(patient, []*server{s}, "token="+idserver.Token)
		idserver.Eventually(d, "the debt is made", func() bool { return strings.Contains(s.get(d, "/v1/ids?count=6000", idserver.Token), `"ids"`) })
		before := s.metric(d, refusals)
		for _, r := range d.expect("rate_limited", series, "next") {
			if r.took > patient/2 {
				d.Fatalf("a hopeless call took %v", r.took)
			}
		}
		if n := s.metric(d, refusals) - before; n != 1 {
			d.Errorf("the server had to refuse %d requests, want 1", n)
		}
	})
}

func TestNamespaces(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t), newStore(t)
	output(t, firnCommand(t, "namespace", "create", "default", "--store", store))
	output(t, firnCommand(t, "namespace", "create", "payments", "--layout", "js53", "--store", store))
	callers := callersFile(t, "allow: [{namespace: payments, actions: [issue]}, {namespace: absent, actions: [issue]}]")
	s, token := []*server{serve(t, store, "--callers", callers)}, "token="+idserver.Token
	pin := "identity=" + identity(t, store, "--namespace", "payments")
	ds.each("names one", func(d *driver) {
		d.open(patient, s, token, pin, "namespace=payments")
		if id := d.ids(once, "next")[0]; id >= 1<<53 {
			d.Errorf("ID %d does not have the namespace's layout", id)
		}
		d.open(patient, s, token, "namespace=absent")
		d.expect("unknown_namespace", once, "next")
		d.open(patient, s, token)
		d.expect("forbidden", once, "next")
	})
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ds, ca := startDrivers(t), idserver.NewCA(t)
	files, own, authority := ca.ServerConfig(t), ca.Issue(t), writeFile(t, ca.PEM)
	s := serve(t, newStore(t), "--tls-cert", files.CertFile, "--tls-key", files.KeyFile, "--tls-client-ca", authority)
	cert, key := "cert="+writeFile(t, own.CertPEM), "key="+writeFile(t, strings.ReplaceAll(own.KeyPEM, "\n", "\r\n"))
	// The certificate is for 127.0.0.1.
	misnamed := &server{url: strings.Replace(s.url, "127.0.0.1", "localhost", 1), grpc: strings.Replace(s.grpc, "127.0.0.1", "localhost", 1)}
	ds.each("checks and is checked", func(d *driver) {
		d.open(patient, []*server{s}, "ca="+authority, cert, key)
		d.ids(crowd, "next")
		d.open(patient, []*server{s}, "ca="+authority)
		d.expect("unauthenticated", once, "next")
		d.open(hasty, []*server{s}, "ca="+writeFile(d, idserver.NewCA(d).PEM), cert, key)
		d.expect("unavailable", once, "next")
		d.open(hasty, []*server{misnamed}, "ca="+authority, cert, key)
		d.expect("unavailable", once, "next")
	})
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	ca := writeFile(t, idserver.NewCA(t).PEM)
	startDrivers(t, overHTTP...).each("refuses them", func(d *driver) {
		for option, cause := range map[string]string{
			"servers=127.0.0.1:8470":                 "URL",
			"servers=http://me:SECRET@127.0.0.1":     "no user",
			"servers=http://127.0.0.1/?token=SECRET": "query",
			"token=SECRET SECRET":                    "one word",
			"identity=":                              "identity is empty",
			"namespace=a&count=1":                    "namespace name",
			"timeout=0":                              "timeout",
			"ca=" + ca:                               "https://",
		} {
			r := d.expect("bad_argument", once, "open", "servers=http://127.0.0.1:8470", "timeout=1000", option)[0]
			if !strings.Contains(r.text, cause) || strings.Contains(r.text, "SECRET") {
				d.Errorf("%s: %s", option, r.text)
			}
		}
	})
}

// Opening a client does no I/O, so nothing is sent to these addresses.
func TestATokenNeedsTLSBeyondLoopback(t *testing.T) {
	t.Parallel()
	startDrivers(t, overHTTP...).each("refuses to open", func(d *driver) {
		open := func(servers string, options ...string) []string {
			return append([]string{"open", "timeout=1000", "servers=" + servers}, options...)
		}
		d.value(open("http://127.0.0.1,http://127.1.2.3:9,http://[::1]:9,HTTP://LocalHost/ids", "token=SECRET")...)
		d.value(open("https://firn.invalid", "token=SECRET")...)
		for _, servers := range []string{
			"https://firn.invalid,http://firn.invalid", "http://192.0.2.1",
			"http://localhost.invalid", "http://127.0.0.1.invalid",
		} {
			for _, token := range []string{"token=SECRET", "token-file=unread"} {
				r := d.expect("bad_argument", once, open(servers, token)...)[0]
				if !strings.Contains(r.text, "without TLS") || strings.Contains(r.text, "SECRET") {
					d.Errorf("%s: %s", servers, r.text)
				}
				d.value(open(servers, token, "allow-plaintext-tokens=true")...)
			}
			d.value(open(servers)...)
		}
	})
}
