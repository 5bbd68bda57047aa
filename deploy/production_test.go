package deploy

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/kube"
	"github.com/firnid/firn/internal/testkit/postgres"
)

// followProductionPage takes its SQL, values and firn commands from
// docs/production.md, and then puts the result through an outage and a loss.
func followProductionPage(t *testing.T, cluster *kube.Server) {
	page, dir := read(t, "../docs/production.md"), t.TempDir()
	block := func(language string) string { return match(t, page, "```"+language+"\n((?s:.*?))\n```") }
	inPod := func(t *testing.T, command string) string {
		return firn(t, strings.Fields(match(t, page, "kubectl -n ids exec deploy/firn -- firn ("+command+".*)"))...)
	}

	ca := idserver.NewCA(t)
	pair := ca.Issue(t)
	db := postgres.New(t)
	check(t, db.RestartWith("ssl=on",
		"ssl_cert_file="+must(db.WriteFile("tls.crt", []byte(pair.CertPEM)))(t), "ssl_key_file="+must(db.WriteFile("tls.key", []byte(pair.KeyPEM)))(t)))
	check(t, db.Exec(strings.Split(block("sql"), "\n")...))

	callers, values := filepath.Join(dir, "callers.yaml"), filepath.Join(dir, "values.yaml")
	add := strings.Fields(match(t, page, "firn (callers add .*) > .*"))
	add[slices.Index(add, "callers.yaml")] = callers
	token := strings.TrimSpace(firn(t, add...))
	secrets := map[string]string{
		"firn-callers/callers.yaml": read(t, callers),
		"firn-db/password":          match(t, block("sql"), ".* PASSWORD '(.*)';"), "firn-db/ca.crt": ca.PEM,
		"firn-tls/tls.crt": pair.CertPEM, "firn-tls/tls.key": pair.KeyPEM,
	}
	check(t, os.WriteFile(values, []byte(strings.Replace(block("yaml"), "db.example", db.Addr(), 1)), 0o600))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool}}}

	first := install(t, cluster, "ids", "--values="+values)
	useAccount(t, cluster, "ids", first, "ids")
	runSetup(t, cluster, "ids", secrets)
	firn(t, "witness", "require")

	// A short TTL brings coasting sooner.
	pod := upgrade(t, cluster, "ids", "firn-pod-2", "--values="+values, "--set=generator.ttl=4s")
	s, _ := runPod(t, pod, secrets, client)
	for line := range strings.Lines(inPod(t, "doctor")) {
		if !strings.HasPrefix(line, "ok ") {
			t.Errorf("firn doctor says: %s", line)
		}
	}

	post := func(path, token string, want int) string {
		t.Helper()
		defer client.CloseIdleConnections()
		req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+s.http+path, nil))(t)
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := client.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		body := string(must(io.ReadAll(resp.Body))(t))
		if resp.StatusCode != want {
			t.Fatalf("POST %s: %s %s", path, resp.Status, body)
		}
		return body
	}
	awaitMetric := func(line string) {
		t.Helper()
		idserver.Eventually(t, line, func() bool { return strings.Contains(await(t, client, "https://"+s.http+"/metrics"), "\n"+line+"\n") })
	}
	const blocks = "/v1/counters/orders/blocks?size=10"
	post("/v1/ids", "a-token-of-a-stranger", http.StatusUnauthorized)
	before := post(blocks, token, http.StatusOK)

	db.Kill()
	awaitMetric("firn_coasting 1")
	container := pod.Spec.Containers[0]
	for _, path := range []string{container.LivenessProbe.HTTPGet.Path, container.ReadinessProbe.HTTPGet.Path} {
		await(t, client, "https://"+s.http+path)
	}
	post("/v1/ids", token, http.StatusOK)
	post("/v1/counters/orders/ids", token, http.StatusOK)

	check(t, db.Restart())
	awaitMetric("firn_coasting 0")
	admin := must(db.Open("firn"))(t)
	defer admin.Close()
	must(admin.ExecContext(t.Context(), "TRUNCATE firn_records"))(t)
	after := post(blocks, token, http.StatusOK)
	last, next := must(strconv.Atoi(match(t, before, `.*"last":"(\d+)".*`)))(t), must(strconv.Atoi(match(t, after, `.*"first":"(\d+)".*`)))(t)
	if next <= last {
		t.Errorf("the block %s follows %s", after, before)
	}
}
