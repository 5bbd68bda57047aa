package server_test

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/publicid"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

const anonymous = "Authorization: "

func TestTokensGuardAllButTheHealthChecks(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{TokenFile: idserver.TokenFile(t)})
	for _, path := range []string{"/v1/ids", "/v1/counters/a/ids", "/v1/counters/a/blocks", "/v1/decode/1", "/metrics", "/openapi.yaml", "/", "/nothing"} {
		wantHTTPError(t, s.Get(t, path, anonymous), 401, errcode.Unauthenticated, "needs a token")
		wantHTTPError(t, s.Get(t, path, "Authorization: Bearer "+idserver.Token+"x"), 401, errcode.Unauthenticated, "not one that")
	}
	for _, path := range []string{"/healthz", "/readyz"} {
		if r := s.Get(t, path, anonymous); r.Status != http.StatusOK {
			t.Errorf("%s: status %d", path, r.Status)
		}
	}
	idsOf(t, s.Get(t, "/v1/ids", "Authorization: bearer  "+idserver.Token))

	basic := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+idserver.Token))
	if s.Get(t, "/", basic).Status != 200 || s.Get(t, "/v1/ids", basic).Status != 401 || !strings.HasPrefix(s.Get(t, "/", anonymous).Header.Get("WWW-Authenticate"), "Basic") {
		t.Error("a browser's password must open the status page, and nothing else")
	}

	conn := dial(t, s, nil)
	ids := firnv1.NewIDServiceClient(conn)
	_, err := ids.Issue(t.Context(), &firnv1.IssueRequest{})
	wantGRPCError(t, err, "Unauthenticated", errcode.Unauthenticated, "needs a token")
	_, err = openStream(t, ids, &firnv1.IssueStreamRequest{Count: 1}).Recv()
	wantGRPCError(t, err, "Unauthenticated", errcode.Unauthenticated, "needs a token")
	info, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	if err == nil {
		_, err = info.Recv()
	}
	wantGRPCError(t, err, "Unauthenticated", errcode.Unauthenticated, "needs a token")
	if !serving(t, conn, "") {
		t.Error("gRPC health is not serving")
	}
	if strings.Contains(s.Log.String(), idserver.Token) {
		t.Error("the log holds the token")
	}
}

func TestMetricsCanBeOpened(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{TokenFile: idserver.TokenFile(t), OpenMetrics: true})
	if s.Get(t, "/metrics", anonymous).Status != 200 || s.Get(t, "/", anonymous).Status != 401 {
		t.Error("want the metrics open, and only them")
	}
}

func TestTokensReload(t *testing.T) {
	t.Parallel()
	const old = "the-token-that-is-withdrawn"
	path := filepath.Join(t.TempDir(), "tokens")
	idserver.Replace(t, path, "\uFEFF# payments\r\n  "+old+" \r\n\r\n")
	s := start(t, server.Config{TokenFile: path, OpenMetrics: true})
	idsOf(t, s.Get(t, "/v1/ids", "Authorization: Bearer "+old))
	ids := stub(t, s)
	stream, err := ids.IssueStream(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+old), &firnv1.IssueStreamRequest{Count: 1_000_000})
	if err == nil {
		_, err = stream.Recv()
	}
	if err != nil {
		t.Fatal(err)
	}

	idserver.Replace(t, path, idserver.Token)
	s.AwaitLog(t, "msg=reloaded")
	wantHTTPError(t, s.Get(t, "/v1/ids", "Authorization: Bearer "+old), 401, errcode.Unauthenticated, "")
	_, err = readAll(stream)
	wantGRPCError(t, err, "Unauthenticated", errcode.Unauthenticated, "")
	if _, err := ids.Issue(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+idserver.Token), &firnv1.IssueRequest{}); err != nil {
		t.Error(err)
	}

	// An emptied file withdraws the last token, and does not open the server.
	idserver.Replace(t, path, "")
	idserver.Eventually(t, "the token is withdrawn", func() bool { return s.Get(t, "/v1/ids").Status == 401 })
	idserver.Eventually(t, "the reload fails", func() bool { return s.Metric(t, "firn_server_reload_failing") == 1 })
	wantHTTPError(t, s.Get(t, "/v1/ids", anonymous), 401, errcode.Unauthenticated, "")
	idserver.Replace(t, path, idserver.Token)
	idserver.Eventually(t, "the reload works", func() bool { return s.Metric(t, "firn_server_reload_failing") == 0 })
}

func TestMutualTLSReloadsOnBothProtocols(t *testing.T) {
	t.Parallel()
	oldCA, newCA := idserver.NewCA(t), idserver.NewCA(t)
	cfg := oldCA.ServerConfig(t)
	cfg.ClientCAFile = filepath.Join(t.TempDir(), "ca.crt")
	idserver.Replace(t, cfg.ClientCAFile, "\uFEFF"+strings.ReplaceAll(oldCA.PEM, "\n", "\r\n"))
	s := start(t, cfg)

	// issues reports on new connections that trust one CA and come from another.
	issues := func(trusted, signer *idserver.CA) (overHTTP, overGRPC bool) {
		secure := &tls.Config{RootCAs: trusted.Pool}
		if signer != nil {
			secure.Certificates = []tls.Certificate{signer.Issue(t).TLS}
		}
		conn := dial(t, s, secure.Clone())
		defer conn.Close()
		_, grpcErr := firnv1.NewIDServiceClient(conn).Issue(t.Context(), &firnv1.IssueRequest{})
		client := http.Client{Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true, ForceAttemptHTTP2: true}}
		resp, err := client.Get(s.URL + "/v1/ids")
		if err != nil {
			return false, grpcErr == nil
		}
		defer resp.Body.Close()
		return resp.StatusCode == http.StatusOK && resp.ProtoMajor == 2, grpcErr == nil
	}
	want := func(ok bool, trusted, signer *idserver.CA) {
		t.Helper()
		if h, g := issues(trusted, signer); h != ok || g != ok {
			t.Errorf("HTTP issues: %v, gRPC issues: %v; want %v", h, g, ok)
		}
	}
	want(true, oldCA, oldCA)
	want(false, oldCA, nil)
	want(false, oldCA, newCA)

	probe := &tls.Config{RootCAs: oldCA.Pool}
	s.Client = &http.Client{Transport: &http.Transport{TLSClientConfig: probe}}
	if s.Get(t, "/readyz").Status != 200 || !serving(t, dial(t, s, probe), "") {
		t.Error("a probe without a certificate fails")
	}
	wantHTTPError(t, s.Get(t, "/metrics"), 401, errcode.Unauthenticated, "client certificate")

	// Half of a new pair leaves the old one in force.
	pair := newCA.Issue(t)
	idserver.Replace(t, cfg.CertFile, pair.CertPEM)
	s.AwaitLog(t, "cannot reload")
	want(true, oldCA, oldCA)

	idserver.Replace(t, cfg.KeyFile, pair.KeyPEM)
	idserver.Replace(t, cfg.ClientCAFile, newCA.PEM)
	s.AwaitLog(t, `what="TLS certificate"`)
	s.AwaitLog(t, `what="client CA"`)
	want(true, newCA, newCA)
	want(false, newCA, oldCA)
}

func TestNewRefusesBadSettings(t *testing.T) {
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "file")
		idserver.Replace(t, path, content)
		return path
	}
	secure := idserver.NewCA(t).ServerConfig(t)
	for says, cfg := range map[string]server.Config{
		"use 1 to 100000":     {MaxCount: 100_001},
		"most connections":    {MaxConnections: -1},
		"drain delay":         {DrainDelay: -1},
		"needs both":          {CertFile: secure.CertFile},
		"client CA needs TLS": {ClientCAFile: secure.CertFile},
		"TLS certificate in":  {CertFile: secure.KeyFile, KeyFile: secure.CertFile},
		"no PEM certificate":  {CertFile: secure.CertFile, KeyFile: secure.KeyFile, ClientCAFile: secure.KeyFile},
		"tokens: open":        {TokenFile: filepath.Join(t.TempDir(), "absent")},
		"is empty":            {TokenFile: file(" \n")},
		"only comments":       {TokenFile: file("# hunter2\n")},
		"token 2 has 7":       {TokenFile: file(idserver.Token + "\nhunter2\n")},
		"not one word":        {TokenFile: file("hunter2-hunter2-hunter2 # payments\n")},
	} {
		if _, err := server.New(memstore.New(), cfg); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error with %q and no secret", err, says)
		}
	}
}

func TestADeletedFileWithdrawsItsCallers(t *testing.T) {
	t.Parallel()
	cfg := server.Config{TokenFile: idserver.TokenFile(t), CallersFile: newFile(t, company), OpenMetrics: true}
	s := start(t, cfg)
	idsOf(t, s.Get(t, "/v1/ids", as("ops")))
	if err := errors.Join(os.Remove(cfg.TokenFile), os.Remove(cfg.CallersFile)); err != nil {
		t.Fatal(err)
	}
	idserver.Eventually(t, "both tokens are withdrawn", func() bool {
		return s.Get(t, "/v1/ids").Status == 401 && s.Get(t, "/v1/ids", as("ops")).Status == 401
	})
	wantHTTPError(t, s.Get(t, "/v1/ids", anonymous), 401, errcode.Unauthenticated, "")
	s.AwaitLog(t, "cannot reload")
	idserver.Replace(t, cfg.CallersFile, company)
	idserver.Eventually(t, "the caller is back", func() bool { return s.Get(t, "/v1/ids", as("ops")).Status == 200 })
}

func TestAnonymousCallersGetSmallBlocksAndNoPublicIDs(t *testing.T) {
	t.Parallel()
	key, _ := publicid.GenerateKey(1)
	st := memstore.New()
	cfg := server.Config{PublicIDKeyFile: newFile(t, key)}
	open := idserver.StartReady(t, st, cfg)
	cfg.TokenFile = idserver.TokenFile(t)
	guarded := idserver.StartReady(t, st, cfg)
	createCounter(t, st, "orders", 1)

	const large = "/v1/counters/orders/blocks?size=1000000000"
	wantHTTPError(t, open.Do(t, "POST", large, ""), 403, errcode.Forbidden, "limit of 10000")
	wantText(t, open.Do(t, "POST", large, "", "Firn-Buffered: true").Body, `{"first":"1","last":"10000"}`)
	wantText(t, guarded.Do(t, "POST", large, "").Body, `"last":"1000010000"`)

	encoded := guarded.Get(t, "/v1/public/encode/7?prefix=ord").Body
	public := strings.Split(encoded, `"`)[3]
	for _, path := range []string{"/v1/public/encode/7?prefix=ord", "/v1/public/decode/" + public, "/v1/decode/" + public} {
		wantHTTPError(t, open.Get(t, path), 403, errcode.Forbidden, "need credentials")
	}
}
