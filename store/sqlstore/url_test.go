package sqlstore_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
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
		wantUnusable(t, create(t, open(t, withoutQuery(url)+"?tls=true"), "a"), "TLS")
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
	}
	template.Subject.CommonName = "test"
	cert, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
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
		must(t, db.Server.RestartWith("ssl=on", "ssl_cert_file="+cert, "ssl_key_file="+key))
		must(t, create(t, open(t, url+"?sslmode=verify-full&sslrootcert="+cert), "libpq"))
	} else {
		must(t, db.Server.RestartWith("ssl-cert="+cert, "ssl-key="+key))
	}
	must(t, create(t, open(t, url+"?ca_file="+cert), "tls"))
	wantUnusable(t, create(t, open(t, url+"?ca_file="+other), "a"), "unknown authority")
	wantUnusable(t, create(t, open(t, url+"?ca_file="+cert+"&server_name=elsewhere"), "a"), "elsewhere")
}
