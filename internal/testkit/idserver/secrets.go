package idserver

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/firnid/firn/server"
)

// Token is the token in [TokenFile].
const Token = "a-token-for-tests-only"

// TokenFile returns the path of a new file that holds [Token].
func TokenFile(tb testing.TB) string {
	path := filepath.Join(tb.TempDir(), "tokens")
	Replace(tb, path, Token+"\n")
	return path
}

// Replace changes a file in one step, as Kubernetes changes a Secret.
func Replace(tb testing.TB, path, content string) {
	tb.Helper()
	if err := os.WriteFile(path+".new", []byte(content), 0o600); err != nil {
		tb.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		tb.Fatal(err)
	}
}

// CA is a certificate authority that lasts for one test.
type CA struct {
	// PEM is its certificate, and Pool holds just that.
	PEM  string
	Pool *x509.CertPool

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewCA makes an authority.
func NewCA(tb testing.TB) *CA {
	ca := &CA{Pool: x509.NewCertPool()}
	ca.cert, ca.key = ca.sign(tb, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	ca.PEM = encode("CERTIFICATE", ca.cert.Raw)
	ca.Pool.AddCert(ca.cert)
	return ca
}

// Pair is a certificate and its key.
type Pair struct {
	CertPEM, KeyPEM string
	TLS             tls.Certificate
}

// Issue makes a certificate for 127.0.0.1 and firn.test, as a server or a client.
func (ca *CA) Issue(tb testing.TB) Pair {
	cert, key := ca.sign(tb, &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"firn.test"}})
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		tb.Fatal(err)
	}
	return Pair{encode("CERTIFICATE", cert.Raw), encode("PRIVATE KEY", der), tls.Certificate{Certificate: [][]byte{cert.Raw}, PrivateKey: key}}
}

// ServerConfig returns the configuration of a server with a certificate from ca.
func (ca *CA) ServerConfig(tb testing.TB) server.Config {
	dir, pair := tb.TempDir(), ca.Issue(tb)
	cfg := server.Config{CertFile: filepath.Join(dir, "tls.crt"), KeyFile: filepath.Join(dir, "tls.key")}
	Replace(tb, cfg.CertFile, pair.CertPEM)
	Replace(tb, cfg.KeyFile, pair.KeyPEM)
	return cfg
}

func (ca *CA) sign(tb testing.TB, template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		tb.Fatal(err)
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, cmp.Or(ca.cert, template), key.Public(), cmp.Or(ca.key, key))
	if err != nil {
		tb.Fatal(err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		tb.Fatal(err)
	}
	return cert, key
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
