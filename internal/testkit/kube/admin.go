package kube

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"sigs.k8s.io/yaml"
)

// Do sends a request as the administrator. The body of a PATCH is applied, and
// any other is JSON. A warning from the server counts as an error.
func (s *Server) Do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	ca, err := os.ReadFile(s.CAFile())
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	req, err := http.NewRequestWithContext(ctx, method, "https://"+s.addr+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+s.adminToken)
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if warnings := resp.Header.Values("Warning"); resp.StatusCode >= 300 || len(warnings) > 0 {
		return nil, fmt.Errorf("%s %s: %s %s: %s", method, path, resp.Status, warnings, reply)
	}
	return reply, err
}

// CreateNamespace makes a namespace under the restricted Pod Security level.
func (s *Server) CreateNamespace(ctx context.Context, name string) error {
	_, err := s.Do(ctx, http.MethodPost, "/api/v1/namespaces", fmt.Appendf(nil,
		`{"metadata": {"name": %q, "labels": {"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"}}}`, name))
	return err
}

var separator = regexp.MustCompile(`(?m)^---\r?$`)

// Documents splits a YAML stream.
func Documents(manifests []byte) []string { return separator.Split(string(manifests), -1) }

// Apply applies each namespaced object of a YAML stream, refusing unknown fields.
func (s *Server) Apply(ctx context.Context, namespace string, manifests []byte) error {
	for _, doc := range Documents(manifests) {
		var object struct {
			APIVersion, Kind string
			Metadata         struct{ Name, Namespace string }
		}
		if err := yaml.Unmarshal([]byte(doc), &object); err != nil {
			return err
		}
		if object.Kind == "" {
			continue
		}
		group := "/apis/" + object.APIVersion
		if object.APIVersion == "v1" {
			group = "/api/v1"
		}
		path := fmt.Sprintf("%s/namespaces/%s/%ss/%s?fieldManager=test&fieldValidation=Strict",
			group, cmp.Or(object.Metadata.Namespace, namespace), strings.ToLower(object.Kind), object.Metadata.Name)
		if _, err := s.Do(ctx, http.MethodPatch, path, []byte(doc)); err != nil {
			return err
		}
	}
	return nil
}

// Token returns a token of a service account.
func (s *Server) Token(ctx context.Context, namespace, account string) (string, error) {
	reply, err := s.Do(ctx, http.MethodPost, "/api/v1/namespaces/"+namespace+"/serviceaccounts/"+account+"/token", []byte(`{"spec": {"expirationSeconds": 86400}}`))
	if err != nil {
		return "", err
	}
	var request struct{ Status struct{ Token string } }
	err = json.Unmarshal(reply, &request)
	return request.Status.Token, err
}

// AwaitAccess waits until a binding takes effect that lets a service account,
// named as "NAMESPACE:NAME", update the Leases of a namespace.
func (s *Server) AwaitAccess(ctx context.Context, account, namespace string) error {
	question := fmt.Appendf(nil, `{"spec": {"user": %q, "resourceAttributes":
		{"namespace": %q, "group": "coordination.k8s.io", "resource": "leases", "verb": "update"}}}`, "system:serviceaccount:"+account, namespace)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		reply, err := s.Do(ctx, http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", question)
		if err != nil {
			return fmt.Errorf("waiting for %s to be given the Leases of %s: %w", account, namespace, err)
		}
		var review struct{ Status struct{ Allowed bool } }
		if err := json.Unmarshal(reply, &review); err != nil || review.Status.Allowed {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Kubeconfig writes a file that reaches the server at addr, which may be a
// proxy's, with a token. It returns the file's path.
func (s *Server) Kubeconfig(addr, token string) (string, error) {
	f, err := os.CreateTemp(s.dir, "kubeconfig")
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintf(f, `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`, "https://"+addr, s.CAFile(), token)
	return f.Name(), errors.Join(err, f.Close())
}

// URL is the store URL of a namespace, by way of [Server.Kubeconfig].
func (s *Server) URL(addr, namespace, token string) (string, error) {
	path, err := s.Kubeconfig(addr, token)
	return "kubernetes://" + namespace + "?kubeconfig=" + url.PathEscape(path), err
}

// AdminKubeconfig writes a kubeconfig with every right, and returns its path.
func (s *Server) AdminKubeconfig() (string, error) { return s.Kubeconfig(s.addr, s.adminToken) }
