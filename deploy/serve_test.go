// Package deploy tests the deployment files with the tools that will read them.
package deploy

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/firnid/firn/internal/cli"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/cli/serve"
	"github.com/firnid/firn/internal/testkit/proc"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	return string(must(os.ReadFile(path))(t))
}

// tool runs a program away from the user's own settings and clusters.
func tool(t *testing.T, program string, args ...string) (stdout, stderr string, err error) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	var complaints strings.Builder
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}, &complaints
	out, err := cmd.Output()
	return string(out), complaints.String(), err
}

// quietly runs a tool that must succeed without a warning.
func quietly(t *testing.T, program string, args ...string) string {
	t.Helper()
	stdout, stderr, err := tool(t, program, args...)
	if err != nil || stderr != "" {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, stdout, stderr)
	}
	return stdout
}

// firn runs a command that must succeed, and returns its output.
func firn(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	if status := cli.Main(args, cli.Options{Stdout: &out, Stderr: t.Output()}); status != 0 {
		t.Fatalf("firn %q ends with status %d:\n%s", args, status, &out)
	}
	return out.String()
}

// variables reads the NAME=VALUE words of a text.
func variables(text string) map[string]string {
	env := map[string]string{}
	for word := range strings.FieldsSeq(text) {
		if name, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(name, "FIRN_") {
			env[name] = value
		}
	}
	return env
}

// accepted checks that `firn serve` takes these arguments, and knows and takes
// these variables. Firn itself would ignore a misspelt variable.
func accepted(t *testing.T, args []string, env map[string]string) {
	t.Helper()
	cmd := serve.Command(serve.Options{})
	if len(args) == 0 || args[0] != cmd.Name() || len(env) == 0 {
		t.Fatalf("the arguments are %q and the variables %q", args, env)
	}
	check(t, cmd.ParseFlags(args[1:]))
	check(t, cmd.ValidateArgs(cmd.Flags().Args()))
	known := map[string]pflag.Value{}
	cmd.Flags().VisitAll(func(f *pflag.Flag) { known[flags.Variable(f)] = f.Value })
	for name, value := range env {
		if known[name] == nil {
			t.Errorf("firn serve does not read %s", name)
		} else if err := known[name].Set(value); err != nil {
			t.Errorf("%s=%s: %v", name, value, err)
		}
	}
}

// setVariables makes env the only FIRN_* variables.
func setVariables(t *testing.T, env map[string]string) {
	for _, ambient := range os.Environ() {
		if name, _, _ := strings.Cut(ambient, "="); strings.HasPrefix(name, "FIRN_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range env {
		t.Setenv(name, value)
	}
}

// server is `firn serve`, running on loopback until the test ends.
type server struct{ http, grpc, resp string }

func startServer(t *testing.T, args []string, env map[string]string) server {
	t.Helper()
	accepted(t, args, env)
	setVariables(t, env)
	// The test listens on loopback, where the server would not ask for these.
	if strings.HasPrefix(env["FIRN_HTTP"], ":") {
		credentials := env["FIRN_TOKEN_FILE"] + env["FIRN_CALLERS"] + env["FIRN_TLS_CLIENT_CA"]
		encryption := env["FIRN_TLS_CERT"] + env["FIRN_ALLOW_PLAINTEXT_TOKENS"]
		if env["FIRN_ALLOW_ANONYMOUS"] == "" && (credentials == "" || encryption == "") {
			t.Fatal("beyond loopback, this server would refuse to start")
		}
	}
	s := server{must(proc.FreeAddr())(t), must(proc.FreeAddr())(t), "off"}
	if env["FIRN_RESP"] != "" {
		s.resp = must(proc.FreeAddr())(t)
	}
	cmd := serve.Command(serve.Options{})
	cmd.SetArgs(slices.Concat(args[1:], []string{"--http", s.http, "--grpc", s.grpc, "--resp", s.resp, "--drain-delay", "0s"}))
	cmd.SetErr(t.Output())
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := cmd.ExecuteContext(ctx); err != nil {
			t.Errorf("firn serve: %v", err)
		}
	}()
	t.Cleanup(func() {
		stop()
		<-done
	})
	return s
}

// await returns the first good reply from a URL.
func await(t *testing.T, client *http.Client, url string) string {
	t.Helper()
	defer client.CloseIdleConnections()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		var body []byte
		resp, err := client.Get(url)
		if err == nil {
			body, err = io.ReadAll(resp.Body)
			resp.Body.Close()
			if err == nil && resp.StatusCode == http.StatusOK {
				return string(body)
			}
		}
		if t.Failed() || time.Now().After(deadline) {
			t.Fatalf("GET %s: %v %s", url, err, body)
		}
	}
}

func (s server) awaitID(t *testing.T) {
	t.Helper()
	if reply := await(t, new(http.Client), "http://"+s.http+"/v1/ids"); !strings.Contains(reply, `"ids":["`) {
		t.Errorf("the server replies %s", reply)
	}
}
