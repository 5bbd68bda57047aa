// Package examples_test runs the examples against real servers.
package examples_test

import (
	"bytes"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

func TestClients(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	cfg := server.Config{TokenFile: idserver.TokenFile(t)}
	good, foreign := idserver.StartReady(t, st, cfg), idserver.StartReady(t, memstore.New(), cfg)
	var clock idserver.Clock
	cfg.Generator.Now = clock.Now
	unready := idserver.StartReady(t, st, cfg)
	unready.StepBack(t, &clock, time.Hour)

	for _, example := range []struct {
		name    string
		command func(*testing.T) []string
		grpc    bool
	}{
		{"node http", func(t *testing.T) []string { return []string{node(t), "node/http.js"} }, false},
		{"node grpc", func(t *testing.T) []string { return []string{node(t), installedGRPCExample(t)} }, true},
		{"python", func(t *testing.T) []string { return []string{python(t), "python/firn_client.py"} }, false},
		{"java", compiledJavaExample, false},
	} {
		t.Run(example.name, func(t *testing.T) {
			t.Parallel()
			command := example.command(t)
			const nobody = "127.0.0.1:"
			dead, refusing, serving := "http://"+nobody, unready.URL, good.URL
			if example.grpc {
				dead, refusing, serving = nobody, unready.GRPC, good.GRPC
			}
			dead += idserver.HangUpPort(t)

			// Each example starts at a random server. Here most choices fail.
			args := []string{"250"}
			for range 8 {
				args = append(args, dead, refusing)
			}
			// A token that comes from a file often keeps its line end.
			out, stderr, err := run(t, idserver.Token+"\r\n", append(append(command, args...), serving)...)
			if err != nil {
				t.Fatalf("%v\n%s", err, stderr)
			}
			checkIDs(t, out, 250, good)

			out, stderr, err = run(t, "not-the-right-token", append(command, "1", serving)...)
			if err == nil || out != "" || !strings.Contains(stderr, "the token is not one") {
				t.Errorf("with a wrong token: error %v, output %q\n%s", err, out, stderr)
			}

			_, stderr, err = run(t, idserver.Token+"\n"+idserver.Token, append(command, "1", serving)...)
			if err == nil || strings.Contains(stderr, idserver.Token) || !strings.Contains(stderr, "one word") {
				t.Errorf("with two tokens: error %v\n%s", err, stderr)
			}

			if !example.grpc { // which shares its check with node/http.js
				_, stderr, err = run(t, idserver.Token, append(command, "250", balancer(t, good, foreign))...)
				if err == nil || !strings.Contains(stderr, "different namespace identities") {
					t.Errorf("with servers of two namespaces: error %v\n%s", err, stderr)
				}
			}
		})
	}

	t.Run("python fork", func(t *testing.T) {
		if runtime.GOOS == "windows" {
			t.Skip("Windows has no fork")
		}
		out, stderr, err := run(t, idserver.Token, python(t), "testdata/fork.py", good.URL)
		if err != nil {
			t.Fatalf("%v\n%s", err, stderr)
		}
		checkIDs(t, out, 40, good)
	})
}

func TestNodeDecodesThePublicIDVectors(t *testing.T) {
	t.Parallel()
	if out, stderr, err := run(t, "", node(t), "node/publicid.test.js"); err != nil || !strings.Contains(out, "pass 2") {
		t.Errorf("%v\n%s%s", err, out, stderr)
	}
}

func TestLockFileNamesNoRegistry(t *testing.T) {
	lock, err := os.ReadFile("node/package-lock.json")
	if err != nil || bytes.Contains(lock, []byte(`"resolved"`)) {
		t.Errorf("the lock file must suit any registry mirror; reading it: %v", err)
	}
}

// balancer returns a URL that leads to each server in turn.
func balancer(t *testing.T, servers ...*idserver.Server) string {
	var turn atomic.Int64
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, _ = strings.Cut(servers[int(turn.Add(1))%len(servers)].URL, "://")
	}})
	t.Cleanup(front.Close)
	return front.URL
}

// checkIDs would notice a rounded ID by its repeats.
func checkIDs(t *testing.T, out string, want int, from *idserver.Server) {
	t.Helper()
	worker := from.Worker(t)
	seen := map[firn.ID]bool{}
	for _, line := range strings.Fields(out) {
		id, err := firn.ParseID(line)
		fields, _ := firn.Layout{}.Decode(id)
		if err != nil || seen[id] || fields.Worker != worker {
			t.Fatalf("%q: error %v, seen before %v, worker %d, want %d", line, err, seen[id], fields.Worker, worker)
		}
		seen[id] = true
	}
	if len(seen) != want {
		t.Errorf("got %d IDs, want %d", len(seen), want)
	}
}

func run(t *testing.T, token string, command ...string) (stdout, stderr string, err error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "FIRN_TOKEN="+token, "no_proxy=127.0.0.1", "PYTHONPATH=python", "PYTHONDONTWRITEBYTECODE=1")
	var out, errOut strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

func node(t *testing.T) string   { return need.Program(t, "node", "install Node.js 20 or later") }
func python(t *testing.T) string { return need.Program(t, "python3", "install Python 3") }

// installedGRPCExample installs in a copy, which keeps the checkout clean.
func installedGRPCExample(t *testing.T) string {
	root := t.TempDir()
	dir := filepath.Join(root, "examples", "node")
	for _, name := range []string{"node/package.json", "node/package-lock.json", "node/grpc.js", "node/buffer.js", "../api/firn/v1/firn.proto"} {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(root, "examples", name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	npm := exec.CommandContext(t.Context(), need.Program(t, "npm", "install Node.js 20 or later"),
		"ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--fetch-retries=0")
	npm.Dir = dir
	if out, err := npm.CombinedOutput(); err != nil {
		need.Missing(t, "@grpc/grpc-js", "npm ci failed:\n"+string(out))
	}
	return filepath.Join(dir, "grpc.js")
}

func compiledJavaExample(t *testing.T) []string {
	const install, quickStart = "install a JDK, version 17 or later", "-XX:TieredStopAtLevel=1"
	dir := t.TempDir()
	if _, stderr, err := run(t, "", need.Program(t, "javac", install), "-J"+quickStart, "-Xlint:all", "-Werror", "-d", dir, "java/FirnClient.java"); err != nil {
		t.Fatalf("javac: %v\n%s", err, stderr)
	}
	return []string{need.Program(t, "java", install), quickStart, "-cp", dir, "FirnClient"}
}
