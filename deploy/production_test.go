package deploy

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	ids "github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/bucket"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/kube"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/postgres"
)

// followProductionPage takes its settings, values, firn commands and Go program
// from docs/production.md, and then puts the result through an outage and a loss.
func followProductionPage(t *testing.T, cluster *kube.Server) {
	page := read(t, "../docs/production.md")
	block := func(language string) string { return match(t, page, "```"+language+"\n((?s:.*?))\n```") }
	run := func(command string) string { return firn(t, strings.Fields(match(t, page, "firn ("+command+".*)"))...) }

	db := startDatabase(t)
	startBucket(t)
	settings := variables(strings.Replace(block("ini"), "db.example", db.Addr(), 1))
	setVariables(t, settings)
	run("namespace create")
	for line := range strings.Lines(run("doctor")) {
		if !strings.HasPrefix(line, "ok ") && !strings.Contains(line, "callers") {
			t.Errorf("firn doctor says: %s", line)
		}
	}
	run("counter create")

	// A short TTL brings coasting sooner.
	values := filepath.Join(t.TempDir(), "values.yaml")
	counters := match(t, page, "`(counters: .*)` to the chart's values.")
	check(t, os.WriteFile(values, []byte(block("yaml")+"\n"+counters), 0o600))
	pod := install(t, cluster, "shop", "--values="+values, "--set=generator.ttl=4s")
	secrets := madeSecrets(t, cluster, "shop")
	for name, value := range settings {
		secrets[match(t, page, `kubectl -n shop create secret generic (\S+) --from-env-file=firn.env`)+"/"+name] = value
	}
	client := trusting(secrets["firn-tls/ca.crt"], "firn.shop")
	s, _ := runPod(t, pod, secrets, client)
	inCluster := caller{t, client, "https://" + s.http, strings.TrimSpace(secrets["firn-token/tokens"])}
	if status := statusOf(t, client, s, "a-token-of-a-stranger"); status != http.StatusUnauthorized {
		t.Errorf("a stranger gets the status %d", status)
	}

	unit := strings.Fields(match(t, read(t, "systemd/firn.service"), "ExecStart="+installed+" (.*)"))
	vm := startServer(t, unit, settings)
	vm.awaitID(t)
	onMachine := caller{t, new(http.Client), "http://" + vm.http, ""}

	// All three lease from one namespace, which knows who made each ID.
	workers := map[int]bool{}
	for _, id := range []string{inCluster.id(), onMachine.id(), runProgram(t, block("go"))} {
		fields := must(ids.Layout{}.Decode(ids.ID(must(strconv.ParseInt(id, 10, 64))(t))))(t)
		workers[fields.Worker] = true
		match(t, firn(t, "workers", "--json"), `(.*"worker":`+strconv.Itoa(fields.Worker)+`,.*)`)
	}
	if len(workers) != 3 {
		t.Errorf("three processes issued from the workers %v", workers)
	}

	_, before := inCluster.block()
	db.Kill()
	inCluster.awaitMetric("firn_coasting 1")
	container := pod.Spec.Containers[0]
	for _, path := range []string{container.LivenessProbe.HTTPGet.Path, container.ReadinessProbe.HTTPGet.Path} {
		await(t, client, inCluster.base+path)
	}
	inCluster.id()
	onMachine.id()
	inCluster.call(http.MethodPost, "/v1/counters/orders/ids")

	check(t, db.Restart())
	inCluster.awaitMetric("firn_coasting 0")
	admin := must(db.Open("app"))(t)
	defer admin.Close()
	must(admin.ExecContext(t.Context(), "TRUNCATE firn_records"))(t)
	if after, _ := inCluster.block(); after <= before {
		t.Errorf("a block that starts at %d follows one that ended at %d", after, before)
	}
}

// startDatabase has the page's account and database, and a certificate that this process trusts.
func startDatabase(t *testing.T) *postgres.Server {
	ca, db := idserver.NewCA(t), postgres.New(t)
	pair := ca.Issue(t)
	file := func(name, text string) string { return must(db.WriteFile(name, []byte(text)))(t) }
	check(t, db.RestartWith("ssl=on", "ssl_cert_file="+file("tls.crt", pair.CertPEM), "ssl_key_file="+file("tls.key", pair.KeyPEM)))
	check(t, db.Exec("CREATE ROLE firn LOGIN PASSWORD 'PASSWORD'", "CREATE DATABASE app OWNER firn"))
	t.Setenv("PGSSLROOTCERT", file("ca.crt", ca.PEM))
	return db
}

// startBucket makes AWS's variables lead to the page's bucket, on MinIO.
func startBucket(t *testing.T) {
	server := bucket.MinIO.New(t)
	check(t, server.Admin.MakeBucket(t.Context(), "acme-ids", minio.MakeBucketOptions{}))
	t.Setenv("AWS_ENDPOINT_URL_S3", "http://"+server.Addr())
	t.Setenv("AWS_ACCESS_KEY_ID", bucket.AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", bucket.Secret)
	t.Setenv("AWS_SESSION_TOKEN", "")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

// runProgram runs Go source with the test's variables, and returns what it prints.
func runProgram(t *testing.T, source string) string {
	dir := t.TempDir()
	file, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "program")
	check(t, os.WriteFile(file, []byte(source), 0o600))
	must(need.Go("..", "build", "-o", program, file))(t)
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Stderr = t.Output()
	return strings.TrimSpace(string(must(cmd.Output())(t)))
}

// caller makes requests of one server that must succeed.
type caller struct {
	t           *testing.T
	client      *http.Client
	base, token string
}

func (c caller) call(method, path string) []byte {
	c.t.Helper()
	defer c.client.CloseIdleConnections()
	req := must(http.NewRequestWithContext(c.t.Context(), method, c.base+path, nil))(c.t)
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.client.Do(req)
	check(c.t, err)
	defer resp.Body.Close()
	body := must(io.ReadAll(resp.Body))(c.t)
	if resp.StatusCode != http.StatusOK {
		c.t.Fatalf("%s %s: %s %s", method, path, resp.Status, body)
	}
	return body
}

func (c caller) id() string {
	c.t.Helper()
	var reply struct{ IDs [1]string }
	check(c.t, json.Unmarshal(c.call(http.MethodGet, "/v1/ids"), &reply))
	return reply.IDs[0]
}

func (c caller) block() (first, last int64) {
	c.t.Helper()
	var reply struct {
		First int64 `json:",string"`
		Last  int64 `json:",string"`
	}
	check(c.t, json.Unmarshal(c.call(http.MethodPost, "/v1/counters/orders/blocks?size=10"), &reply))
	return reply.First, reply.Last
}

func (c caller) awaitMetric(line string) {
	c.t.Helper()
	idserver.Eventually(c.t, line, func() bool {
		return strings.Contains(string(c.call(http.MethodGet, "/metrics")), "\n"+line+"\n")
	})
}
