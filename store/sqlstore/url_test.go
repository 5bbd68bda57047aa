package sqlstore_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/store"
)

// withAccount replaces the USER:PASSWORD of a URL.
func withAccount(url, account string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	_, rest, _ = strings.Cut(rest, "@")
	return scheme + "://" + account + "@" + rest
}

func withoutQuery(url string) string {
	url, _, _ = strings.Cut(url, "?")
	return url
}

func TestWrongURLsFailInOpen(t *testing.T) {
	t.Setenv("PGHOST", "")
	for url, want := range map[string]string{
		"postgres://u:a-password@/db":                                     "no host",
		"postgres://u:a-password@h:port/db":                               "port",
		"postgres://u@h/db?sslmode=sometimes&sslpassword=a-password":      "sslmode",
		"postgres://u:a-password@h/db?sslmode=require&tls=true":           "both kinds",
		"postgres://u:a-password@h/db?table=Orders":                       "a-z",
		"postgres://u:a-password@h/db?table=a%22%3Bdrop":                  "a-z",
		"postgres://u:a-password@h/db?connect_timeout=soon":               "connect_timeout",
		"postgres://u:a-password@h/db?password_env=X":                     "more than one password",
		"postgres://u:a-password@h/db?sslmode=verify-ca&sslrootcert=/no/": "/no/",
		"postgres://u:a-password@h/db?gssencmode=require":                 "GSSAPI",
		"postgres://u:a-password@a,b/db?hostaddr=127.0.0.1":               "one for each",
		"postgres://u:a-password@h/db?sslcrl=/no/crl":                     "/no/crl",
		"postgres://u:a-password@h/db?ssl_min_protocol_version=SSLv3":     "TLSv1.2",
		"mysql://u:a-password@h":                                          "no database",
		"mysql://u:a-password@tcp(h:3306)/db":                             "Go DSN",
		"mysql://u:a-password@a,b/db":                                     "one host",
		"mysql://u:a-password@h/db?tsl=true":                              `"tsl"`,
		"mysql://u:a-password@h/db?pool_max_conns=0":                      "pool_max_conns",
		"u:a-password@tcp(h:3306)/db":                                     "mysql://",
		"":                                                                "empty",
	} {
		_, err := openURL(url, nil)
		sqltest.WantError(t, err, want)
	}
}

func TestWrongLogin(t *testing.T) {
	check := func(t *testing.T, db *sqltest.Database, url string) {
		user, _, _ := strings.Cut(url[strings.Index(url, "//")+2:], ":")
		wantUnusable(t, create(t, open(t, withAccount(url, user+":wrong-password")), "a"), "password", "127.0.0.1")
		wantUnusable(t, create(t, open(t, strings.Replace(url, "/"+db.Name+"?", "/nowhere?", 1)), "a"), "database", "nowhere")
		cause := "TLS"
		if db.Kind == sqltest.MySQL { // It makes itself a certificate.
			cause = "certificate"
		}
		wantUnusable(t, create(t, open(t, withoutQuery(url)+"?tls=true"), "a"), cause)
	}
	t.Run("PgBouncer", func(t *testing.T) {
		t.Parallel()
		db := sqltest.Postgres.Database(t)
		check(t, db, db.Via(pooler(t, db)))
	})
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		check(t, db, db.URL())
	})
}

func TestPasswordFromFileOrEnvironment(t *testing.T) {
	t.Setenv("FIRN_TEST_PASSWORD", "test-password")
	file := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(file, []byte("\ufefftest-password\r\n"), 0o600))
	for _, kind := range []*sqltest.Kind{sqltest.Postgres, sqltest.MariaDB} {
		t.Run(kind.Name, func(t *testing.T) {
			url := strings.Replace(kind.Database(t).URL(), ":test-password@", "@", 1)
			must(t, create(t, open(t, url+"&password_file="+file), "a"))
			must(t, create(t, open(t, url+"&password_env=FIRN_TEST_PASSWORD"), "b"))
		})
	}
}

func TestRotatedPassword(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		db, file := kind.Database(t), filepath.Join(t.TempDir(), "secret")
		must(t, create(t, open(t, db.URL()), "a"))
		set := " IDENTIFIED BY "
		if kind == sqltest.Postgres {
			set = " PASSWORD "
		}
		db.Run(t, "CREATE USER "+db.Name+set+"'old-password'", "GRANT SELECT, INSERT ON firn_records TO "+db.Name)
		must(t, os.WriteFile(file, []byte("old-password"), 0o600))
		st := open(t, withAccount(db.URL(), db.Name)+"&password_file="+file)
		db.Run(t, "ALTER USER "+db.Name+set+"'new-password'")
		wantUnusable(t, create(t, st, "b"), "password")
		must(t, os.WriteFile(file, []byte("new-password"), 0o600))
		must(t, create(t, st, "b"))
	})
}

func TestLibpqParameters(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres.Database(t)
	_, port, _ := strings.Cut(db.Server.Addr(), ":")
	for i, url := range []string{
		db.URL() + "&keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3&tcp_user_timeout=1000",
		db.URL() + "&keepalives=0&gssencmode=disable&load_balance_hosts=random&ssl_min_protocol_version=TLSv1.3&fallback_application_name=a",
		db.Via("absent.invalid:"+port) + "&hostaddr=127.0.0.1",
		db.Via("") + "&hostaddr=127.0.0.1&port=" + port,
	} {
		must(t, create(t, open(t, url), fmt.Sprint("k", i)))
	}
}

func TestUnreachableServerIsWorthRetrying(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		addr, err := proc.FreeAddr()
		must(t, err)
		err = create(t, open(t, kind.URL(addr, "db")), "a")
		sqltest.WantError(t, err, addr, "refused")
		if errors.Is(err, store.ErrUnusable) {
			t.Errorf("marked as unusable: %v", err)
		}
	})
}

func TestSchemeOfTheOtherServer(t *testing.T) {
	t.Parallel()
	url := sqltest.MariaDB.URL(sqltest.Postgres.Shared(t).Addr(), "db") + "&connect_timeout=1"
	sqltest.WantError(t, create(t, open(t, url), "a"), "scheme")
	url = sqltest.Postgres.URL(sqltest.MariaDB.Shared(t).Addr(), "db")
	wantUnusable(t, create(t, open(t, url), "a"), "scheme")
	wantUnusable(t, create(t, open(t, withoutQuery(url)), "a"), "scheme")
}

// selfSigned returns a certificate for 127.0.0.1, and its key.
func selfSigned(t *testing.T) (cert, key []byte) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour), IsCA: true, BasicConstraintsValid: true,
		SerialNumber: big.NewInt(1), KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	template.Subject.CommonName = "test"
	cert, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

// revoking returns an authority's list that revokes one serial number.
func revoking(t *testing.T, cert, key []byte, serial int64) []byte {
	pair, err := tls.X509KeyPair(cert, key)
	must(t, err)
	list, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number:                    big.NewInt(1),
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: big.NewInt(serial), RevocationTime: time.Now()}},
	}, pair.Leaf, pair.PrivateKey.(*ecdsa.PrivateKey))
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: list})
}

func checkTLS(t *testing.T, db *sqltest.Database) {
	write := func(name string, content []byte) string {
		path, err := db.Server.WriteFile(name, content)
		must(t, err)
		return path
	}
	certPEM, keyPEM := selfSigned(t)
	otherPEM, _ := selfSigned(t)
	cert, key, other := write("cert.pem", certPEM), write("key.pem", keyPEM), write("other.pem", otherPEM)
	url := withoutQuery(db.URL())
	if db.Kind == sqltest.Postgres {
		must(t, db.Server.RestartWith("ssl=on", "ssl_max_protocol_version=TLSv1.2", "ssl_cert_file="+cert, "ssl_key_file="+key))
		libpq := url + "?sslmode=verify-full&sslrootcert=" + cert
		must(t, create(t, open(t, libpq+"&sslcrl="+write("none.crl", revoking(t, certPEM, keyPEM, 2))), "libpq"))
		wantUnusable(t, create(t, open(t, libpq+"&sslcrl="+write("own.crl", revoking(t, certPEM, keyPEM, 1))), "a"), "revoked")
		wantUnusable(t, create(t, open(t, libpq+"&ssl_min_protocol_version=TLSv1.3"), "a"), "protocol version")
	} else {
		must(t, db.Server.RestartWith("ssl-cert="+cert, "ssl-key="+key))
	}
	must(t, create(t, open(t, url+"?ca_file="+cert), "tls"))
	wantUnusable(t, create(t, open(t, url+"?ca_file="+other), "a"), "unknown authority")
	wantUnusable(t, create(t, open(t, url+"?ca_file="+cert+"&server_name=elsewhere"), "a"), "elsewhere")
}
