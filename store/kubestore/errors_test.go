package kubestore

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/store"
)

const secret = "s3cret-t0ken"

func TestWrongURL(t *testing.T) {
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "config")
		check(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	empty := file("")
	const badProxy = "contexts: [{name: a, context: {cluster: a}}]\n" +
		"clusters: [{name: a, cluster: {server: 'https://api', proxy-url: 'socks5h://me:" + secret + "@proxy'}}]"
	t.Setenv("KUBECONFIG", empty)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for url, cause := range map[string]string{
		"k8s://ids":                           "kubernetes://",
		"kubernetes://":                       "kubernetes://NAMESPACE",
		"kubernetes://api:6443":               "no server",
		"kubernetes://ids/more":               "no server",
		"kubernetes://me:" + secret + "@ids":  "or user",
		"kubernetes://my_ids":                 "not a Kubernetes namespace",
		"kubernetes://ids?token=" + secret:    "kubeconfig, context",
		"kubernetes://ids":                    "not a pod",
		"kubernetes://ids?context=prod":       "prod",
		"kubernetes://ids?kubeconfig=missing": "missing",

		"kubernetes://ids?kubeconfig=" + empty:                                                            "selects no cluster",
		"kubernetes://ids?kubeconfig=" + file("users: [{user: {token: "+secret+"]"):                       "cannot read the kubeconfig",
		"kubernetes://ids?kubeconfig=" + file(secret):                                                     "cannot read the kubeconfig",
		"kubernetes://ids?kubeconfig=" + file("users: [{name: a, user: {token: "+secret+"}}, {name: a}]"): `duplicate name "a"`,

		"kubernetes://ids?context=a&kubeconfig=" + file(badProxy): "proxy-url",
	} {
		_, err := Open(t.Context(), url, Options{})
		wantUnusable(t, err, cause)
		wantNoSecret(t, err)
	}
	_, err := New(nil, "ids", Options{})
	wantUnusable(t, err, "rest.Config")
}

// wantNoSecret looks for the secret as text and as the bytes that %v prints.
func wantNoSecret(t *testing.T, err error) {
	t.Helper()
	if err != nil && (strings.Contains(err.Error(), secret) || strings.Contains(err.Error(), "115 51 99")) {
		t.Errorf("the error shows the secret: %v", err)
	}
}

func testEveryVerbIsNeeded(t *testing.T, c cluster) {
	role := must(os.ReadFile(documentedRole))(t)
	verbs := []string{"get", "list", "create", "update"}
	for i, verb := range verbs {
		fewer := strings.Join(slices.Delete(slices.Clone(verbs), i, i+1), ", ")
		st := newCluster(t, c.Server, "no-"+verb, bytes.Replace(role, []byte(strings.Join(verbs, ", ")), []byte(fewer), 1)).open(t, c.Addr())
		_, getErr := st.Get(t.Context(), store.GetRequest{Key: "k"})
		_, listErr := st.List(t.Context(), store.ListRequest{Prefix: "k/"})
		_, createErr := st.Swap(t.Context(), store.SwapRequest{Key: "k", Value: []byte("v")})
		var version store.Version
		if verb == "update" {
			awaitRole(t, st)
			version = must(st.Swap(t.Context(), store.SwapRequest{Key: "u", Value: []byte("v")}))(t).Version
		}
		_, updateErr := st.Swap(t.Context(), store.SwapRequest{Key: "u", Version: version, Value: []byte("v")})
		wantUnusable(t, []error{getErr, listErr, createErr, updateErr}[i], "cannot "+verb+` resource "leases"`)
	}
}

func testWrongSettings(t *testing.T, c cluster) {
	notKubernetes := httptest.NewServer(http.NotFoundHandler())
	defer notKubernetes.Close()
	for _, tt := range []struct {
		cause  string
		change func(*rest.Config)
	}{
		{"check the token", func(r *rest.Config) { r.BearerToken = secret }},
		{"certificate authority", func(r *rest.Config) { r.CAFile = "" }},
		{"server's name", func(r *rest.Config) { r.ServerName = "other.example" }},
		{"address and scheme", func(r *rest.Config) { r.Host = "https://" + notKubernetes.Listener.Addr().String() }},
		// This 404 must not read as an absent record.
		{"address and scheme", func(r *rest.Config) { r.Host, r.BearerToken = notKubernetes.URL, "" }},
		{"credential plugin", func(r *rest.Config) {
			r.BearerToken = ""
			r.ExecProvider = &clientcmdapi.ExecConfig{
				APIVersion: "client.authentication.k8s.io/v1", Command: "no-such-plugin", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			}
		}},
	} {
		config := &rest.Config{Host: "https://" + c.Addr(), BearerToken: c.token, TLSClientConfig: rest.TLSClientConfig{CAFile: c.CAFile()}}
		tt.change(config)
		st := must(New(config, c.namespace, Options{}))(t)
		_, err := st.Get(t.Context(), store.GetRequest{Key: "k"})
		wantUnusable(t, err, tt.cause)
		wantNoSecret(t, err)
		check(t, st.Close())
	}

	elsewhere := c
	elsewhere.namespace = "other"
	_, err := elsewhere.open(t, c.Addr()).Get(t.Context(), store.GetRequest{Key: "k"})
	wantUnusable(t, err, `leases in namespace "other"`)
}

func testUnreachable(t *testing.T, c cluster) {
	p := proxy.New(t, c.Addr())
	st := c.open(t, p.Addr())
	get := func(limit time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		_, err := st.Get(ctx, store.GetRequest{Key: "k"})
		if err == nil || errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), p.Addr()) {
			t.Errorf("got %v, want a passing error that names %s", err, p.Addr())
		}
		return err
	}
	p.Partition()
	if err := get(100 * time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	p.Cut()
	_ = get(time.Minute)
}

// A load balancer may forget a connection without closing it.
func testDeadConnection(t *testing.T, c cluster) {
	dead, dial := proxy.New(t, c.Addr()), new(net.Dialer).DialContext
	var first sync.Once
	st := must(New(&rest.Config{
		Host: "https://" + c.Addr(), BearerToken: c.token, TLSClientConfig: rest.TLSClientConfig{CAFile: c.CAFile()},
		Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
			first.Do(func() { addr = dead.Addr() })
			return dial(ctx, network, addr)
		},
	}, c.namespace, Options{}))(t)
	defer st.Close()
	get := func(limit time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		_, err := st.Get(ctx, store.GetRequest{Key: "k"})
		return err
	}
	check(t, get(time.Minute))
	dead.Partition()
	if err := get(100 * time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want the context's error", err)
	}
	// client-go alone would take 45 s.
	for deadline := time.Now().Add(40 * time.Second); get(silenceLimit) != nil; {
		if time.Now().After(deadline) {
			t.Fatal("the store stays on the dead connection")
		}
	}
}

// client-go runs a credential plugin with no regard for the context.
func TestSlowCredentialPlugin(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	// The plugin ends when the directory goes, or else leaves a mark after a minute.
	dir := t.TempDir()
	script := `for i in $(seq 600); do [ -d "$0" ] || exit 1; sleep 0.1; done; touch "$0/ended"`
	st := must(New(&rest.Config{Host: server.URL, ExecProvider: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "sh", Args: []string{"-c", script, dir}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}, "ids", Options{}))(t)
	defer st.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := st.Get(ctx, store.GetRequest{Key: "k"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	if _, err := os.Stat(filepath.Join(dir, "ended")); err == nil {
		t.Error("the call waited for the plugin")
	}
}

func TestZeroStore(t *testing.T) {
	for _, st := range []*Store{nil, {}} {
		_, getErr := st.Get(t.Context(), store.GetRequest{Key: "k"})
		_, listErr := st.List(t.Context(), store.ListRequest{Prefix: "k/"})
		_, swapErr := st.Swap(t.Context(), store.SwapRequest{Key: "k", Value: []byte("v")})
		for _, err := range []error{getErr, listErr, swapErr} {
			wantUnusable(t, err, "Open or New")
		}
		check(t, st.Close())
	}
}
