package storeconf

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// read takes a URL through every step, as a back end does.
func read(raw string) (string, error) {
	u, err := Parse(raw, "db", "database")
	if err != nil {
		return "", err
	}
	addrs, err := u.Addrs(7)
	if err != nil {
		return "", err
	}
	password, err := u.Password()
	if err != nil {
		return "", err
	}
	secure, err := u.TLS()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s|%s|%s|%s|%t", u.User, password(), strings.Join(addrs, " "), u.Path, secure != nil), u.Done()
}

func TestAccepted(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(file, []byte("\ufefffrom file\r\n\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("FIRN_TEST_PASSWORD", "from env\n")
	for raw, want := range map[string]string{
		"db://h":                                   "||h:7||false",
		"\ufeff DataBase://h:1/\r\n":               "||h:1||false",
		"db://a, b:2,[::1],[::1]:3,/x/y/":          "||a:7 b:2 [::1]:7 [::1]:3|x/y|false",
		"db://me%40corp:p%2Fq+:@r@h?TLS=True":      "me@corp|p/q+:@r|h:7||true",
		"db://u@h?password=a+b%26&":                "u|a+b&|h:7||false",
		"db://u@h?password_file=" + file:           "u|from file|h:7||false",
		"db://u@h?password_env=FIRN_TEST_PASSWORD": "u|from env|h:7||false",
		"db://h?server_name=x":                     "||h:7||true",
		"db://h?tls=false":                         "||h:7||false",
	} {
		if got, err := read(raw); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", raw, got, err, want)
		}
	}
}

func TestRefusedWithoutTheSecret(t *testing.T) {
	dir := t.TempDir()
	for raw, want := range map[string]string{
		"":                                     "empty",
		"'db://h'":                             "quotes",
		"db://u:hunter2@h\nx":                  "line break",
		"u:hunter2@tcp(h)/x":                   "does not start with db:// or database://",
		"host=h password=hunter2":              "does not start with a scheme",
		"db://":                                "no host",
		"db://u:hunter2":                       "port of host 1",
		"db://h:65536":                         "1 to 65535",
		"db://a,::1":                           "host 2",
		"db://a,db://b":                        "second scheme",
		"db://u:hunter2/x@h":                   "%2F",
		"db://u:x?hunter2@h":                   "%3F",
		"db://u:hunter2%zz@h":                  "%25",
		"db://u@h?password=x&hunter2":          "%26",
		"db://u@h?password=x&hunter2=1":        "a parameter that",
		"db://u@h?passwd=hunter2":              `"passwd" that db:// does not know; it knows password, password_file`,
		"db://h?tls=true&TLS=false":            "twice",
		"db://u:hunter2@h?password_env=X":      "more than one password",
		"db://u@h?password_env=hunter2":        "not set",
		"db://u@h?password_file=hunter2":       "cannot read the file",
		"db://h?tls=skip-verify":               "neither true nor false",
		"db://h?tls=false&ca_file=x":           "tls=false together",
		"db://h?cert_file=x":                   "both cert_file and key_file",
		"db://h?ca_file=" + dir:                "not a regular file",
		"db://h?ca_file=url.go":                "no PEM certificate",
		"db://h?ca_file=-----BEGIN hunter2":    "not its content",
		"db://" + strings.Repeat("h", 100_000): "the limit is 8192",
	} {
		_, err := read(raw)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error()+Redact(raw), "hunter2") {
			t.Errorf("%.60q: got %v, redacted as %q; want %q and no secret", raw, err, Redact(raw), want)
		}
	}
}

func TestPrintingHidesThePassword(t *testing.T) {
	const raw = "DB://u:hunter2@a,b:2/x?tls=true"
	u, err := Parse(raw, "db")
	if err != nil {
		t.Fatal(err)
	}
	if want := "db://u@a,b:2/x"; u.String() != want || Redact(raw) != want {
		t.Errorf("got %q and %q, want %q", u, Redact(raw), want)
	}
	if all := fmt.Sprintf("%#v", *u); strings.Contains(all, "hunter2") {
		t.Error(all)
	}
}
