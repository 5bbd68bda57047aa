package server_test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/publicid"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

func tokenOf(caller string) string { return "the-token-of-" + caller + "-in-tests" }
func as(caller string) string      { return "Authorization: Bearer " + tokenOf(caller) }

// entry is a caller in a callers file; rest is more of its fields.
func entry(caller, rest string) string {
	return fmt.Sprintf("- {name: %s, token_sha256: [\"%x\"], %s}\n", caller, sha256.Sum256([]byte(tokenOf(caller))), rest)
}

var company = "callers:\n" +
	entry("shop", `allow: [{namespace: payments, actions: [issue], counters: [orders, "inv*"]}], max_block: 50`) +
	entry("slow", `allow: [{namespace: default, actions: [issue], counters: ["*"]}], ids_per_second: 1`) +
	entry("support", `allow: [{namespace: payments, actions: [read, public]}]`) +
	entry("auditor", `allow: [{namespace: payments, actions: [read]}]`) +
	entry("ops", `allow: [{namespace: "*", actions: [issue, read], counters: ["*"]}]`)

func newFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	idserver.Replace(t, path, content)
	return path
}

func createNamespace(t *testing.T, st store.Store, name, spec string) {
	t.Helper()
	cfg := firn.NamespaceConfig{Name: name, Layout: layout(t, spec)}
	if _, err := firn.CreateNamespace(t.Context(), st, cfg); err != nil {
		t.Fatal(err)
	}
}

// startCompany serves company, with three counters in the namespace payments.
func startCompany(t *testing.T, cfg server.Config) (*idserver.Server, *memstore.Store) {
	st := memstore.New()
	createNamespace(t, st, "default", "default")
	createNamespace(t, st, "payments", "twitter")
	for _, name := range []string{"orders", "invoices", "refunds"} {
		if _, err := counter.Create(t.Context(), st, "payments", name, 1); err != nil {
			t.Fatal(err)
		}
	}
	cfg.CallersFile, cfg.OpenMetrics = cmp.Or(cfg.CallersFile, newFile(t, company)), true
	return idserver.StartReady(t, st, cfg), st
}

func asGRPC(t *testing.T, caller string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+tokenOf(caller))
}

func TestRightsHoldOnEveryProtocol(t *testing.T) {
	t.Parallel()
	s, _ := startCompany(t, server.Config{TokenFile: newFile(t, tokenOf("legacy")), BlockSize: 10_000})
	ids := stub(t, s)
	for _, c := range []struct{ caller, namespace, counter, refusal string }{
		{"shop", "payments", "orders", ""},
		{"shop", "Payments", "INVOICES", ""},
		{"shop", "payments", "refunds", `right issue on counter "refunds"`},
		{"shop", "payments", "absent", `right issue on counter "absent"`},
		{"shop", "absent", "orders", `right issue in namespace "absent"`},
		{"shop", "default", "orders", `right issue in namespace "default"`},
		{"support", "payments", "orders", "lacks the right issue"},
		{"legacy", "payments", "orders", "only a caller in the server's callers file"},
		{"ops", "payments", "refunds", ""},
	} {
		reply := s.Do(t, "POST", "/v1/counters/"+c.counter+"/ids?namespace="+c.namespace, "", as(c.caller))
		_, issueErr := ids.Issue(asGRPC(t, c.caller), &firnv1.IssueRequest{Namespace: c.namespace, Counter: c.counter})
		_, blockErr := ids.LeaseBlock(asGRPC(t, c.caller), &firnv1.LeaseBlockRequest{Namespace: c.namespace, Counter: c.counter})
		stream, streamErr := ids.IssueStream(asGRPC(t, c.caller), &firnv1.IssueStreamRequest{Namespace: c.namespace, Counter: c.counter, Count: 1})
		if streamErr == nil {
			_, streamErr = readAll(stream)
		}
		resp := converse(t, s, "AUTH "+c.namespace+" "+tokenOf(c.caller), "INCR "+c.counter)
		if c.refusal == "" {
			if err := errors.Join(issueErr, blockErr, streamErr); err != nil || len(idsOf(t, reply)) != 1 || !strings.HasPrefix(resp, "+OK\n:") {
				t.Errorf("%v: %v, %q", c, err, resp)
			}
			continue
		}
		wantHTTPError(t, reply, 403, errcode.Forbidden, c.refusal)
		for _, err := range []error{issueErr, blockErr, streamErr} {
			wantGRPCError(t, err, "PermissionDenied", errcode.Forbidden, c.refusal)
		}
		wantText(t, resp, "-NOPERM", c.refusal)
	}
	idsOf(t, s.Get(t, "/v1/ids", as("legacy")))
	for _, path := range []string{"/v1/decode/1", "/v1/layout", "/", "/v1/public/encode/1"} {
		wantHTTPError(t, s.Get(t, path+"?namespace=payments", as("shop")), 403, errcode.Forbidden, "lacks the right")
	}
	wantHTTPError(t, s.Get(t, "/v1/ids?namespace=", as("ops")), 400, errcode.BadRequest, "namespace is empty")
	if got := s.Metric(t, `firn_server_caller_ids_total{caller="shop",firn_namespace="payments",kind="counter"}`); got != 2*(4+50) {
		t.Errorf("shop's usage is %v", got)
	}
	wantText(t, s.Log.String(), "msg=audit event=forbidden caller=shop protocol=resp peer=127.0.0.1:", "event=block caller=shop protocol=grpc", "counter=orders first=10001 last=10050")
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%.2000q lacks %q", got, want)
		}
	}
}

func TestQuotas(t *testing.T) {
	t.Parallel()
	s, _ := startCompany(t, server.Config{MaxBlock: 1000})
	block := func(caller, size string) idserver.Reply {
		return s.Do(t, "POST", "/v1/counters/orders/blocks?namespace=payments&size="+size, "", as(caller))
	}
	wantHTTPError(t, block("shop", "51"), 403, errcode.Forbidden, "max_block of 50")
	wantHTTPError(t, block("ops", "1001"), 400, errcode.BadCount, "from 1 to 1000")
	wantText(t, converse(t, s, "AUTH payments "+tokenOf("shop"), "INCRBY orders 51"), "max_block of 50")
	wantText(t, block("shop", "50").Body, `{"first":"1","last":"50"}`)

	// A failure costs nothing, and a large call is paid for afterwards.
	wantHTTPError(t, s.Do(t, "POST", "/v1/counters/absent/ids?count=9000", "", as("slow")), 404, errcode.UnknownCounter, "")
	idsOf(t, s.Get(t, "/v1/ids?count=5000", as("slow")))
	reply := s.Get(t, "/v1/ids", as("slow"))
	if wait, _ := strconv.Atoi(reply.Header.Get("Retry-After")); reply.Status != 429 || wait < 4000 || wait > 5001 {
		t.Errorf("got %v", reply)
	}
	_, err := stub(t, s).Issue(asGRPC(t, "slow"), &firnv1.IssueRequest{})
	if wantGRPCError(t, err, "ResourceExhausted", errcode.RateLimited, "ids_per_second of 1"); errcode.FromGRPC(err).RetryAfter < time.Hour {
		t.Errorf("no delay in %v", err)
	}

	// A flood of refusals neither fills the audit log nor hides another caller's.
	began := time.Now()
	wantText(t, converse(t, s, append([]string{"AUTH " + tokenOf("slow")}, slices.Repeat([]string{"FIRN.NEXT"}, 2000)...)...), "(rate_limited)")
	s.Get(t, "/v1/ids", as("auditor"))
	s.Drain()
	if err := s.Wait(); err != nil {
		t.Fatal(err)
	}
	if n := strings.Count(s.Log.String(), "event=rate_limited"); n > 65+2*int(time.Since(began).Seconds()) {
		t.Errorf("%d lines for one caller's refusals", n)
	}
	wantText(t, s.Log.String(), "caller=slow omitted=", "event=forbidden caller=auditor")
}

func TestNamespacesOpenOnFirstUse(t *testing.T) {
	t.Parallel()
	s, st := startCompany(t, server.Config{MaxNamespaces: 3, Generator: firn.Config{WorkerRange: firn.Workers(7, 7)}})
	get := func(namespace string) idserver.Reply { return s.Get(t, "/v1/ids?namespace="+namespace, as("ops")) }
	const identity = "Firn-Namespace-Identity"
	reply := get("payments")
	if reply.Header.Get(identity) == get("default").Header.Get(identity) {
		t.Error("two namespaces share an identity")
	}
	wantText(t, s.Get(t, "/v1/decode/"+idsOf(t, reply)[0]+"?namespace=payments", as("ops")).Body, `"worker":7`, `"layout":"twitter"`)
	wantText(t, s.Get(t, "/v1/layout?namespace=payments", as("ops")).Body, `"layout":"twitter"`, `"workers":1024`, reply.Header.Get(identity))

	wantHTTPError(t, get("typo"), 404, errcode.UnknownNamespace, "typo")
	if _, err := firn.Inspect(t.Context(), st, "typo"); !errors.Is(err, firn.ErrNoNamespace) {
		t.Errorf("a caller made a namespace: %v", err)
	}

	createNamespace(t, st, "tiny", "time=41,worker=1,sequence=12") // it has no worker 7
	wantHTTPError(t, get("tiny"), 503, errcode.Starting, "")
	if s.Get(t, "/readyz").Status != 200 || s.Metric(t, `firn_server_namespace_ready{firn_namespace="tiny"}`) != 0 || get("payments").Status != 200 {
		t.Error("one namespace's trouble spread, or does not show")
	}
	createNamespace(t, st, "fourth", "default")
	wantHTTPError(t, get("fourth"), 503, errcode.Overloaded, "3 namespaces")

	s.Drain()
	err := s.Wait()
	ns, _ := firn.Inspect(t.Context(), st, "payments")
	if err != nil || slices.ContainsFunc(ns.Workers, func(w firn.Worker) bool { return w.Held }) {
		t.Errorf("Serve returned %v, and left %v", err, ns.Workers)
	}
}

func TestPublicIDsAndThePage(t *testing.T) {
	t.Parallel()
	key, _ := publicid.GenerateKey(1)
	keys, _ := publicid.ParseKeys(key)
	codec, _ := publicid.New("ord", keys)
	s, _ := startCompany(t, server.Config{PublicIDKeyFile: newFile(t, key), Generator: firn.Config{Node: "web-9"}})
	s.Get(t, "/v1/ids", as("slow"))
	id, _ := firn.ParseID(idsOf(t, s.Get(t, "/v1/ids?namespace=payments", as("shop")))[0])
	public, _ := codec.Encode(id)

	wantText(t, s.Get(t, "/v1/public/encode/"+id.String()+"?prefix=ord&namespace=payments", as("support")).Body, `{"public_id":"`+public+`"}`)
	wantText(t, s.Get(t, "/v1/public/decode/"+public+"?namespace=payments", as("support")).Body, `{"id":"`+id.String()+`"}`)
	wantHTTPError(t, s.Get(t, "/v1/public/decode/"+public+"?prefix=cus&namespace=payments", as("support")), 400, errcode.BadID, "wrong prefix")
	client := firnv1.NewPublicIDServiceClient(dial(t, s, nil))
	encoded, err := client.EncodePublic(asGRPC(t, "support"), &firnv1.EncodePublicRequest{Id: int64(id), Prefix: "ord", Namespace: "payments"})
	decoded, decodeErr := client.DecodePublic(asGRPC(t, "support"), &firnv1.DecodePublicRequest{PublicId: public, Namespace: "payments"})
	if encoded.GetPublicId() != public || decoded.GetId() != int64(id) {
		t.Errorf("got %v, %v and %v, %v", encoded, err, decoded, decodeErr)
	}

	page := func(caller string) string {
		return s.Get(t, "/?id="+public, "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(":"+tokenOf(caller)))).Body
	}
	shown := page("support")
	wantText(t, shown, id.String(), "Issued by</dt><dd><bdi>web-9")
	if strings.Contains(shown, "shop") {
		t.Error("the page shows a team another caller")
	}
	wantText(t, s.Get(t, "/?namespace=payments", as("ops")).Body, "<td>shop</td><td>snowflake</td><td>1</td>")
	if strings.Contains(shown, "slow") || strings.Contains(shown, "default") {
		t.Error("the page shows a namespace that the caller may not read")
	}
	if shown = page("auditor"); strings.Contains(shown, id.String()) || !strings.Contains(shown, "lacks the right public") {
		t.Error("the page decodes without the right")
	}
}

func TestMetricsNeedTheRightToReadEverything(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{CallersFile: newFile(t, company)})
	wantHTTPError(t, s.Get(t, "/metrics", as("auditor")), 403, errcode.Forbidden, `"*"`)
	wantText(t, s.Get(t, "/metrics", as("ops")).Body, "firn_ready 1")
}

func TestCallersByCertificate(t *testing.T) {
	t.Parallel()
	ca := idserver.NewCA(t)
	cfg := ca.ServerConfig(t)
	cfg.ClientCAFile = newFile(t, ca.PEM)
	cfg.CallersFile = newFile(t, company+"- {name: mesh, certificate_names: [FIRN.test], allow: [{namespace: payments, actions: [issue], counters: [orders]}]}\n")
	s, _ := startCompany(t, cfg)
	secure := &tls.Config{RootCAs: ca.Pool, Certificates: []tls.Certificate{ca.Issue(t).TLS}}
	_, err := firnv1.NewIDServiceClient(dial(t, s, secure.Clone())).Issue(t.Context(), &firnv1.IssueRequest{})
	wantGRPCError(t, err, "PermissionDenied", errcode.Forbidden, "caller mesh")
	conn, err := tls.Dial("tcp", s.RESP, secure)
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, converseOn(t, conn, "AUTH payments anything", "INCR orders"), "+OK\n:1\n")

	s.Client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool}}}
	idsOf(t, s.Get(t, "/v1/ids", as("ops")))
	wantHTTPError(t, s.Get(t, "/v1/ids"), 401, errcode.Unauthenticated, "")
}

func TestAFaultyFileStillWithdraws(t *testing.T) {
	t.Parallel()
	const rights = "allow: [{namespace: default, actions: [issue]}]"
	tokens, callers := tokenOf("kept")+"\n", "callers:\n"+entry("kept", rights)
	for name, c := range map[string]struct {
		good, gone, fault string
	}{
		"short token": {tokens, tokenOf("gone"), "oops\n"},
		"Latin-1":     {tokens, tokenOf("gone"), "# caf\xe9\n"},
		"bad entry":   {callers, entry("gone", rights), "- {name: oops}\n"},
		"bad YAML":    {callers, entry("gone", rights), "\t- [\n# " + entry("gone", rights)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := newFile(t, c.good+c.gone)
			cfg := server.Config{TokenFile: path}
			if c.good == callers {
				cfg = server.Config{CallersFile: path}
			}
			s := start(t, cfg)
			held := dialTCP(t, s.RESP)
			fmt.Fprintf(held, "AUTH %s\r\n", tokenOf("gone"))
			if _, err := io.ReadFull(held, make([]byte, len("+OK\r\n"))); err != nil {
				t.Fatal(err)
			}
			idsOf(t, s.Get(t, "/v1/ids", as("gone")))
			idserver.Replace(t, path, c.good+c.fault)
			idserver.Eventually(t, "the token is withdrawn", func() bool { return s.Get(t, "/v1/ids", as("gone")).Status == 401 })
			idsOf(t, s.Get(t, "/v1/ids", as("kept")))
			wantText(t, converseOn(t, held, "FIRN.NEXT"), "-NOAUTH")
			s.AwaitLog(t, "cannot reload")
			if c.good == callers {
				s.AwaitLog(t, "event=caller_removed caller=gone")
			}
		})
	}
}

func TestALostNamespaceTellsNothingOfOthers(t *testing.T) {
	t.Parallel()
	s, st := startCompany(t, server.Config{})
	createNamespace(t, st, "secret-merger", "default")
	s.Get(t, "/v1/counters/orders?namespace=payments", as("ops"))
	st.Delete("payments/namespace")
	for _, request := range []string{"GET /v1/ids", "POST /v1/counters/orders/ids", "GET /v1/workers", "GET /v1/layout", "GET /"} {
		method, path, _ := strings.Cut(request, " ")
		r := s.Do(t, method, path+"?namespace=payments", "", as("ops"))
		if strings.Contains(r.Body, "secret-merger") || (r.Status == 200) != (path == "/") {
			t.Errorf("%s: %d %.500s", request, r.Status, r.Body)
		}
	}
}
