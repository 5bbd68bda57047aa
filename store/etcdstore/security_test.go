package etcdstore

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/store"
)

// refusal returns the first lasting error, or nil. On a busy machine a
// handshake may time out before the server has given its reason.
func refusal(t *testing.T, url string) error {
	s := mustOpen(t, url)
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		_, err := get(t.Context(), s, "k")
		if err == nil || errors.Is(err, store.ErrUnusable) || time.Now().After(deadline) {
			return err
		}
	}
}

func TestPassword(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), etcd.New(t)
	addr, admin := server.Addr(), plainClient(t, server)
	early := mustOpen(t, "etcd://firn:hunter2@"+addr)
	v := must(hold(ctx, early, "k", "", time.Minute)).Version

	for _, name := range []string{"root", "firn"} {
		must(admin.RoleAdd(ctx, name))
		must(admin.UserAdd(ctx, name, "hunter2"))
		must(admin.UserGrantRole(ctx, name, name))
	}
	must(admin.RoleGrantPermission(ctx, "firn", "/firn/", clientv3.GetPrefixRangeEnd("/firn/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(admin.AuthEnable(ctx))
	// A store that was open before logins were required logs in by itself.
	v = must(hold(ctx, early, "k", v, time.Minute)).Version

	file := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(file, []byte("hunter2\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := mustOpen(t, "etcd://firn@"+addr+"?password_file="+file)
	v = must(hold(ctx, s, "k", v, time.Minute)).Version
	expired := "expired.1"
	s.endpoints[0].login.token.Store(&expired)
	v = must(hold(ctx, s, "k", v, time.Minute)).Version
	must(hold(ctx, s, "k", v, 0))

	wantUnusable(t, refusal(t, "etcd://firn:hunter3@"+addr), "check the user and the password")
	wantUnusable(t, refusal(t, "etcd://"+addr), "wants a login")
	wantUnusable(t, refusal(t, "etcd://firn:hunter2@"+addr+"/other"), `readwrite permission on the prefix "/other/"`)
}

// selfSigned writes a certificate that is its own authority, for either side.
func selfSigned(t *testing.T) (cert, key string) {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true}
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	return write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))),
		write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	otherCert, otherKey := selfSigned(t)
	url := etcd.New(t, "--cert-file="+cert, "--key-file="+key, "--trusted-ca-file="+cert, "--client-cert-auth").URL()
	trusting, pair := url+"?ca_file="+cert, "&cert_file="+cert+"&key_file="+key
	if err := refusal(t, trusting+pair); err != nil {
		t.Fatal(err)
	}
	for url, want := range map[string]string{
		url:                                  "add tls=true",
		url + "?ca_file=" + otherCert + pair: "unknown authority",
		trusting + pair + "&server_name=x":   "wanted to match x",
		trusting:                             "certificate required",
		trusting + "&cert_file=" + otherCert + "&key_file=" + otherKey: "remote error: tls",
		etcd.New(t).URL() + "?tls=true":                                "does not speak TLS",
	} {
		wantUnusable(t, refusal(t, url), want)
	}
	_, err := Open(t.Context(), trusting+"&cert_file="+cert+"&key_file="+otherKey, Options{})
	wantUnusable(t, err, "does not match")
}

func TestNotEtcd(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	wantUnusable(t, refusal(t, strings.Replace(web.URL, "http", "etcd", 1)), "not etcd's client port")
}
