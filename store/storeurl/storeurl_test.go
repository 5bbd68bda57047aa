package storeurl_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
	"github.com/firnid/firn/store/storeurl"
)

// isolate hides the user's own state, kubeconfig and password files.
func isolate(tb testing.TB) (home string) {
	home = tb.TempDir()
	for _, name := range []string{"HOME", "USERPROFILE", "XDG_STATE_HOME"} {
		tb.Setenv(name, home)
	}
	tb.Setenv("KUBECONFIG", filepath.Join(home, "absent"))
	tb.Setenv("KUBERNETES_SERVICE_HOST", "")
	tb.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	return home
}

// writeKubeconfig isolates the test, and returns a file that leads to addr.
func writeKubeconfig(t *testing.T, addr string) string {
	kubeconfig := filepath.Join(isolate(t), "kubeconfig")
	err := os.WriteFile(kubeconfig, []byte(`{"current-context":"c", "contexts":[{"name":"c","context":{"cluster":"c"}}],
		"clusters":[{"name":"c","cluster":{"server":"http://`+addr+`"}}]}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	return kubeconfig
}

func TestSchemes(t *testing.T) {
	kubeconfig := writeKubeconfig(t, "127.0.0.1:1")
	// Open does not connect, so no server is needed.
	for url, want := range map[string]string{
		"local:":                                     "localstore",
		"\ufeffETCD://127.0.0.1:1\r\n":               "etcdstore",
		"zookeeper://127.0.0.1:1":                    "zkstore",
		"postgres://u@127.0.0.1:1/d":                 "postgres",
		"postgresql://u@127.0.0.1:1/d":               "postgres",
		"s3://bucket?endpoint=127.0.0.1:1":           "s3store",
		"mysql://u@127.0.0.1:1/d":                    "mysql",
		"mariadb://u@127.0.0.1:1/d":                  "mysql",
		"kubernetes://firn?kubeconfig=" + kubeconfig: "kubestore",
	} {
		st, err := storeurl.Open(t.Context(), url, nil, storeurl.WithLogger(nil))
		if got := fmt.Sprintf("%T", st); err != nil || got != "*"+want+".Store" {
			t.Errorf("%q: got %s, %v; want a %s", url, got, err, want)
		} else if _, ok := st.(store.RootLister); !ok {
			t.Errorf("%q is no RootLister", url)
		} else if err := st.Close(); err != nil {
			t.Errorf("%q: Close: %v", url, err)
		}
	}
}

func TestNilContext(t *testing.T) {
	addr := "127.0.0.1:" + idserver.HangUpPort(t)
	kubeconfig := writeKubeconfig(t, addr)
	var none context.Context
	_, err := storeurl.Open(none, "local:")
	refusals := map[string][]error{"Open": {err}}
	stores := []store.Store{memstore.New()}
	for _, url := range []string{
		"local:", "etcd://" + addr, "zookeeper://" + addr, "postgres://u@" + addr + "/d", "mysql://u@" + addr + "/d",
		"kubernetes://firn?kubeconfig=" + kubeconfig, "s3://u:p@bucket?endpoint=" + addr,
	} {
		st, err := storeurl.Open(t.Context(), url)
		if err != nil {
			t.Fatal(err)
		}
		defer st.Close()
		stores = append(stores, st)
	}
	for _, st := range stores {
		_, getErr := st.Get(none, store.GetRequest{Key: "k"})
		_, listErr := st.List(none, store.ListRequest{Prefix: "k/"})
		_, swapErr := st.Swap(none, store.SwapRequest{Key: "k", Value: []byte("v")})
		_, rootsErr := st.(store.RootLister).Roots(none)
		refusals[fmt.Sprintf("%T", st)] = []error{getErr, listErr, swapErr, rootsErr}
	}
	for name, errs := range refusals {
		for _, err := range errs {
			if err == nil || !strings.Contains(err.Error(), "context is nil") {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

func TestLocalDirectories(t *testing.T) {
	home := isolate(t)
	t.Chdir(home)
	for url, dir := range map[string]string{
		"local:":                     "firn",
		"local:relative":             "relative",
		"local:~/tilde":              "tilde",
		"local:" + home + "/a b%?#@": "a b%?#@",
		"local://" + home + "/three": "three",
	} {
		st, err := storeurl.Open(t.Context(), url)
		if err != nil {
			t.Fatal(err)
		}
		_, swapErr := st.Swap(t.Context(), store.SwapRequest{Key: "k", Value: []byte("v")})
		_, statErr := os.Stat(filepath.Join(home, dir, "firn.db"))
		if err := errors.Join(swapErr, statErr, st.Close()); err != nil {
			t.Errorf("%q: %v", url, err)
		}
	}
}

func TestBadURLs(t *testing.T) {
	isolate(t)
	for url, want := range map[string]string{
		"":                        "empty; write local:DIR",
		"/var/lib/firn":           "write local:DIR",
		"localhost:2379":          "does not start with a scheme",
		"redis://127.0.0.1":       `unknown scheme "redis"`,
		"https://127.0.0.1:2379":  "etcd://HOST:PORT, with ?tls=true",
		"local://data":            "ambiguous",
		"local:storeurl.go":       "is a file",
		"etcd:127.0.0.1":          "does not start with etcd://",
		"etcd://u@127.0.0.1":      "a user but no password",
		"etcd://:p@127.0.0.1":     "a password but no user",
		"etcd://127.0.0.1?ssl=on": `"ssl"`,
	} {
		st, err := storeurl.Open(t.Context(), url)
		if st != nil || !errors.Is(err, storeurl.ErrBadURL) || !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want ErrBadURL with %q", url, st, err, want)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := storeurl.Open(ended, "local:"); !errors.Is(err, context.Canceled) || errors.Is(err, storeurl.ErrBadURL) {
		t.Errorf("with an ended context: %v", err)
	}
}

var (
	parameter = regexp.MustCompile(`&[\w.-]+=`)

	schemes = []string{"etcd://", "zookeeper://", "postgres://", "mysql://", "kubernetes://", "s3://", "redis://", "etcd:", "postgres:/", ""}
	// Each form has a place for the scheme and one for the password.
	forms = []string{
		"%su:%s@127.0.0.1:1/d",
		"%su:%s@127.0.0.1:port/d",
		"%su:%s@127.0.0.1:1/d?sslmode=wrong&connect_timeout=wrong",
		"%su:%s@tcp(127.0.0.1:1)/d",
		"%su:%s@",
		"%su@127.0.0.1:1/d?password=%s",
		"%s127.0.0.1:1/d?sslmode=wrong&password=%s",
		"%shost=127.0.0.1 password=%s",
	}
)

// tryPassword opens a URL whose password is any unescaped text between two
// marks, and looks for the marks in what comes back.
func tryPassword(t *testing.T, scheme, form uint8, middle string) {
	const mark = "zq7xk"
	layout, password := forms[int(form)%len(forms)], mark+middle+mark
	if strings.Contains(layout, "?") && parameter.MatchString(middle) {
		password = mark + middle // What follows is that parameter's value.
	}
	url := fmt.Sprintf(layout, schemes[int(scheme)%len(schemes)], password)
	st, err := storeurl.Open(t.Context(), url)
	if (st == nil) == (err == nil) {
		t.Fatalf("%q: got %v and %v", url, st, err)
	}
	if err == nil {
		err = st.Close()
	}
	if shown := fmt.Sprint(err, " ", storeurl.Redact(url)); strings.Contains(shown, mark) {
		t.Fatalf("%q shows its password: %s", url, shown)
	}
}

func TestNoPasswordInAnError(t *testing.T) {
	isolate(t)
	pieces := strings.Split(`/ ? # @ : % & = , + [ ] ' " \ ; a 1 é %zz %2F :// &tls= &table= `+"\n \x00 \xff", " ")
	pieces = append(pieces, " ")
	random := rand.New(rand.NewPCG(1, 2))
	for range 4000 {
		middle := ""
		for range random.IntN(4) {
			middle += pieces[random.IntN(len(pieces))]
		}
		tryPassword(t, uint8(random.Uint32()), uint8(random.Uint32()), middle)
	}
}

func FuzzPassword(f *testing.F) {
	isolate(f)
	for i := range uint8(len(forms)) {
		f.Add(i, i, "/?@")
	}
	f.Fuzz(tryPassword)
}

func FuzzOpen(f *testing.F) {
	isolate(f)
	for _, scheme := range append(schemes, "local:") {
		f.Add(scheme + "u:p@127.0.0.1:1,[::1]/d?tls=true")
	}
	f.Fuzz(func(t *testing.T, url string) {
		storeurl.Redact(url)
		if st, err := storeurl.Open(t.Context(), url); err == nil {
			_ = st.Close()
		} else if !errors.Is(err, storeurl.ErrBadURL) {
			t.Fatalf("%q: %v is not ErrBadURL", url, err)
		}
	})
}

func TestBackEndsLinkOnlyTheirOwnDriver(t *testing.T) {
	const base = "github.com/firnid/firn/store/"
	drivers := map[string]string{
		"localstore":        "go.etcd.io/bbolt",
		"etcdstore":         "go.etcd.io/etcd/client",
		"zkstore":           "github.com/go-zookeeper/zk",
		"s3store":           "github.com/minio/minio-go",
		"kubestore":         "k8s.io/client-go",
		"sqlstore/postgres": "github.com/jackc/pgx",
		"sqlstore/mysql":    "github.com/go-sql-driver/mysql",
		"no back end":       "go.etcd.io/etcd/server",
	}
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, base+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		name, deps, _ := strings.Cut(strings.TrimPrefix(line, base), " ")
		for owner, driver := range drivers {
			want := name == owner || name == "storeurl" && owner != "no back end"
			if got := strings.Contains(deps, driver); got != want {
				t.Errorf("%s links %s: %t, want %t", name, driver, got, want)
			}
		}
	}
}
