package serve

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/testkit/idserver"
)

// isolate hides the user's variables and state directory.
func isolate(t *testing.T) (stateDir string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "FIRN_") {
			t.Setenv(name, "")
		}
	}
	stateDir = t.TempDir()
	t.Setenv("XDG_STATE_HOME", stateDir)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	return stateDir
}

func execute(ctx context.Context, log io.Writer, opts Options, args ...string) error {
	cmd := Command(opts)
	cmd.SetArgs(append([]string{}, args...))
	cmd.SetErr(log)
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	return cmd.ExecuteContext(ctx)
}

// ended makes a command that wrongly starts return at once.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(data)
}

// addresses waits for the "listening" line of a JSON log.
func addresses(t *testing.T, log *idserver.Log) (httpAddr, grpcAddr string) {
	t.Helper()
	var line struct{ Msg, HTTP, GRPC string }
	idserver.Eventually(t, "the server listens", func() bool {
		for text := range strings.Lines(log.String()) {
			if json.Unmarshal([]byte(text), &line) == nil && line.Msg == "listening" {
				return true
			}
		}
		return false
	})
	return line.HTTP, line.GRPC
}

func TestServesFromTheDefaultStoreOnLoopback(t *testing.T) {
	stateDir := isolate(t)
	t.Setenv("FIRN_MAX_COUNT", " 7 ")
	t.Setenv("FIRN_GRPC", "OFF")
	ctx, stop := context.WithCancel(t.Context())
	var log idserver.Log
	done := make(chan error, 1)
	go func() { done <- execute(ctx, &log, Options{}, "--http", "localhost:0", "--log-format", "JSON") }()

	httpAddr, grpcAddr := addresses(t, &log)
	idserver.Eventually(t, "the server issues", func() bool {
		status, _ := get(t, "http://"+httpAddr+"/v1/ids?count=7")
		return status == http.StatusOK
	})
	if _, body := get(t, "http://"+httpAddr+"/v1/ids?count=8"); !strings.Contains(body, `"limit":7`) || grpcAddr != "off" {
		t.Errorf("the variables had no effect: gRPC is %s, and 8 IDs gave %s", grpcAddr, body)
	}
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(filepath.Join(stateDir, "firn")); err != nil {
		t.Errorf("no default store: %v", err)
	}
}

func TestWrongCalls(t *testing.T) {
	stateDir := isolate(t)
	for args, says := range map[string]string{
		"--http :0 --grpc off":                  "beyond loopback",
		"--http off --grpc 0.0.0.0:0":           "beyond loopback",
		"--http 127.0.0.1:0 --grpc [::]:0":      "beyond loopback",
		"--http off --grpc off":                 "nothing to serve",
		"--http 127.0.0.1:1 --grpc 127.0.0.1:1": "a port of its own",
		"--tls-cert a":                          "both --tls-cert and --tls-key",
		"--tls-client-ca a":                     "needs --tls-cert",
		"127.0.0.1:0":                           "no arguments",
	} {
		if err := execute(ended(), io.Discard, Options{}, strings.Fields(args)...); !flags.IsUsage(err) || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want a usage error with %q", args, err, says)
		}
	}
	for arg, says := range map[string]string{
		"--http=8470": "HOST:PORT", "--grpc=http://a:1": "HOST:PORT", "--grpc=a:99999": "HOST:PORT", "--token-file=": "empty",
		"--max-count=0": "from 1 to 100000", "--drain-delay=5": "with a unit", "--drain-timeout=0s": "at least 1ms",
		"--log-format=xml": "text or json", "--log-level=loud": "debug, info",
	} {
		if err := execute(ended(), io.Discard, Options{}, arg); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", arg, err, says)
		}
	}
	if entries, _ := os.ReadDir(stateDir); len(entries) > 0 {
		t.Errorf("a wrong call created %v", entries)
	}
}

func TestKubernetesNeedsANamedStore(t *testing.T) {
	isolate(t)
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	args := []string{"--http", "127.0.0.1:0", "--grpc", "off"}
	if err := execute(ended(), io.Discard, Options{}, args...); !flags.IsUsage(err) || !strings.Contains(err.Error(), "this is Kubernetes") {
		t.Errorf("got %v", err)
	}

	t.Setenv("FIRN_STORE", "local:"+t.TempDir())
	ctx, stop := context.WithCancel(t.Context())
	var log idserver.Log
	done := make(chan error, 1)
	go func() { done <- execute(ctx, &log, Options{}, append(args, "--log-format=json")...) }()
	addresses(t, &log)
	stop()
	if err := <-done; err != nil {
		t.Errorf("with a named store: %v", err)
	}
}

func TestPortInUseNamesTheFlag(t *testing.T) {
	isolate(t)
	taken := net.JoinHostPort("127.0.0.1", idserver.HangUpPort(t))
	if err := execute(t.Context(), io.Discard, Options{}, "--http", "127.0.0.1:0", "--grpc", taken); err == nil || flags.IsUsage(err) || !strings.Contains(err.Error(), "--grpc") {
		t.Errorf("got %v", err)
	}
}
