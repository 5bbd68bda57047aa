//go:build unix

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/firnid/firn/internal/cli"
	"github.com/firnid/firn/internal/text/decode"
)

// writeCredentials writes a token, and a certificate that is its own authority.
func writeCredentials(t *testing.T) (token, cert, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(private)
	dir := t.TempDir()
	token, cert, key = filepath.Join(dir, "token"), filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	if err := errors.Join(certErr, keyErr,
		os.WriteFile(token, []byte("\ufeff"+rand.Text()+"\r\n"), 0o600),
		os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600),
		os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	return token, cert, key
}

func TestGenFromServer(t *testing.T) {
	t.Parallel()
	where := localStore(t)
	token, cert, key := writeCredentials(t)
	if status := start(t, "counter create invoices --start 7 "+where).status(); status != 0 {
		t.Fatalf("counter create: status %d", status)
	}
	server := start(t, fmt.Sprintf("serve --http off --grpc 127.0.0.1:0 --ttl 10m --token-file %s --tls-cert %s --tls-key %s --tls-client-ca %[2]s %[4]s", token, cert, key, where))
	var addr []string
	await(t, "the server's address", func() bool {
		addr = regexp.MustCompile(`grpc=(127\S+)\s`).FindStringSubmatch(server.stderr())
		return addr != nil
	})
	gen := func(flags string) (stdout, stderr string, status int) {
		var out, log strings.Builder
		line := fmt.Sprintf("gen --server %s --server-ca %s --server-cert %[2]s --server-key %s %s", addr[1], cert, key, flags)
		status = cli.Main(strings.Fields(line), cli.Options{Stdout: &out, Stderr: &log})
		return out.String(), log.String(), status
	}
	withToken := "--server-token-file " + token
	await(t, "the server to be ready", func() bool {
		_, _, status := gen(withToken)
		return status == 0
	})

	for _, kind := range []string{"snowflake", "uuid7", "uuid4", "ulid"} {
		stdout, stderr, _ := gen(withToken + " -n 5000 --kind " + kind)
		seen := map[decode.ID]bool{}
		for _, line := range strings.Fields(stdout) {
			if id, err := decode.Parse([]byte(line)); err == nil && id.Kind() == kind {
				seen[id] = true
			}
		}
		if len(seen) != 5000 || stderr != "" {
			t.Errorf("%d distinct IDs of kind %s: %s", len(seen), kind, stderr)
		}
	}
	for _, want := range []string{"7\n8\n", "9\n10\n"} {
		if stdout, stderr, _ := gen(withToken + " -n 2 --counter invoices"); stdout != want {
			t.Errorf("the counter gave %q, want %q: %s", stdout, want, stderr)
		}
	}
	if stdout, stderr, status := gen(""); status != 1 || stdout != "" || !strings.Contains(stderr, "token") {
		t.Errorf("without a token: status %d, %q and %q", status, stdout, stderr)
	}
	server.Stop(syscall.SIGTERM)
	if status, held := server.status(), holders(t, where); status != 0 || len(held) > 0 {
		t.Errorf("the server ended with status %d, holding %v", status, held)
	}
}
