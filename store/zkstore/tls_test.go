package zkstore

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/zookeeper"
	"github.com/firnid/firn/store"
)

func testTLS(t *testing.T) {
	// The standard library's test certificate is good for the loopback address.
	web := httptest.NewTLSServer(nil)
	web.Close()
	pair := web.TLS.Certificates[0]
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))(t)})
	caFile, keyStore := filepath.Join(t.TempDir(), "ca.pem"), filepath.Join(t.TempDir(), "server.pem")
	check(t, os.WriteFile(caFile, cert, 0o600))
	check(t, os.WriteFile(keyStore, append(key, cert...), 0o600))

	port := must(proc.FreePort())(t)
	zookeeper.New(t,
		"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
		"secureClientPortAddress=127.0.0.1", "secureClientPort="+strconv.Itoa(port),
		"ssl.keyStore.location="+keyStore, "ssl.clientAuth=none")

	base := "zookeeper://" + proc.Addr(port)
	trusting := open(t, base+"?ca_file="+url.PathEscape(caFile))
	eventually(t, "the secure port answers", func() bool {
		_, err := trusting.Get(t.Context(), store.GetRequest{Key: "k"})
		return err == nil
	})
	if res := swap(t, trusting, "k", "", firstTimeout); res.TTL != firstTimeout {
		t.Errorf("granted %v, want %v", res.TTL, firstTimeout)
	}
	wantUnusable(t, refusal(t, base+"?tls=true"), "unknown authority")
}
