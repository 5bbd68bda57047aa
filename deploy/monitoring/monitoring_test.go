// Package monitoring_test checks the alert rules and the dashboard against a real server.
package monitoring_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

type rule struct {
	Alert string `json:"alert"`
	Expr  string `json:"expr"`
}

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

func alerts(t *testing.T) []rule {
	var file ruleFile
	if err := yaml.Unmarshal([]byte(read(t, "alerts.yaml")), &file); err != nil || len(file.Groups) != 1 {
		t.Fatalf("alerts.yaml has %d groups: %v", len(file.Groups), err)
	}
	return file.Groups[0].Rules
}

// panels returns the dashboard's queries, with Grafana's variables filled in.
func panels(t *testing.T) []rule {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(read(t, "dashboard.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	variables := strings.NewReplacer("$job", "firn", "$instance", ".*", "$__rate_interval", "1m")
	var rules []rule
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, rule{"Panel", variables.Replace(target.Expr)})
		}
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return rules
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	promtool(t, "", "test", "rules", "alerts_test.yaml")
	cases := read(t, "alerts_test.yaml")
	for _, r := range alerts(t) {
		if !strings.Contains(cases, "- alertname: "+r.Alert+"\n") || !strings.Contains(cases, "{ alertname: "+r.Alert+",") {
			t.Errorf("%s needs a case in which it fires and one in which it does not", r.Alert)
		}
	}
}

func TestDashboardQueriesAreValid(t *testing.T) {
	data, err := yaml.Marshal(ruleFile{[]ruleGroup{{"dashboard", panels(t)}}})
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	idserver.Replace(t, path, string(data))
	promtool(t, "", "check", "rules", "--lint=none", path)
}

// scrape returns the metrics of a server that has served a caller and refused one.
func scrape(t *testing.T) string {
	st, callers := memstore.New(), filepath.Join(t.TempDir(), "callers.yaml")
	if _, err := counter.Create(t.Context(), st, "", "orders", 1); err != nil {
		t.Fatal(err)
	}
	idserver.Replace(t, callers, fmt.Sprintf(`callers: [{name: shop, token_sha256: ["%x"], allow: [{namespace: default, actions: [issue]}]}]`,
		sha256.Sum256([]byte(idserver.Token))))
	s := idserver.StartReady(t, st, server.Config{CallersFile: callers, OpenMetrics: true, Counters: []string{"orders"}})
	for _, path := range []string{"/v1/ids", "/v1/layout"} {
		s.Get(t, path, "Authorization: Bearer "+idserver.Token)
	}
	return s.Get(t, "/metrics").Body
}

func TestQueriesUseOnlyWhatTheServerExports(t *testing.T) {
	exported := scrape(t)
	for _, r := range append(alerts(t), panels(t)...) {
		if unknown := unknownIn(r.Expr, exported); len(unknown) > 0 {
			t.Errorf("the server does not export %q, used in %s", unknown, r.Expr)
		}
	}
	for _, wrong := range []string{`rate(firn_id_total[1m])`, `firn_stopped{cause="fence"}`, `sum by (reason) (firn_stopped)`, `firn_ready{cause="fenced"}`} {
		if len(unknownIn(wrong, exported)) == 0 {
			t.Errorf("the check lets %s pass", wrong)
		}
	}

	var own strings.Builder
	for line := range strings.Lines(exported) {
		if strings.Contains(line, "firn_") {
			own.WriteString(line)
		}
	}
	promtool(t, own.String(), "check", "metrics")
}

var (
	grouping = regexp.MustCompile(`\b(?:by|without|on|ignoring) \(([^)]*)\)`)
	selector = regexp.MustCompile(`\b([a-z]+_[a-z_]+)(\(|\{[^}]*\})?`)
	matcher  = regexp.MustCompile(`(\w+)(?:=|!=|=~|!~)"([^"]*)"`)
)

// unknownIn returns the metrics, labels and label values of a query that a
// scrape lacks. Prometheus itself adds job and instance.
func unknownIn(query, scrape string) (unknown []string) {
	var series string // every line of every metric in the query
	for _, m := range selector.FindAllStringSubmatch(grouping.ReplaceAllString(query, ""), -1) {
		if m[2] == "(" { // a function
			continue
		}
		lines := strings.Join(regexp.MustCompile(`(?m)^`+m[1]+`[{ ].*$`).FindAllString(scrape, -1), "\n")
		if series += lines; lines == "" {
			unknown = append(unknown, m[1])
		}
		for _, label := range matcher.FindAllStringSubmatch(m[2], -1) {
			for value := range strings.SplitSeq(label[2], "|") {
				if pair := label[1] + `="` + value + `"`; label[1] != "job" && label[1] != "instance" && !strings.Contains(lines, pair) {
					unknown = append(unknown, pair)
				}
			}
		}
	}
	if series == "" {
		unknown = append(unknown, "any metric")
	}
	for _, m := range grouping.FindAllStringSubmatch(query, -1) {
		for label := range strings.SplitSeq(m[1], ", ") {
			if label != "job" && label != "instance" && !strings.Contains(series, label+`="`) {
				unknown = append(unknown, label)
			}
		}
	}
	return unknown
}

func TestDocsCoverEveryAlertErrorAndMetric(t *testing.T) {
	operations, service := read(t, "../../docs/operations.md"), read(t, "../../docs/service.md")
	for _, r := range alerts(t) {
		if !strings.Contains(operations, "`"+r.Alert+"`") {
			t.Errorf("docs/operations.md lacks %s", r.Alert)
		}
	}
	for _, code := range errcode.All() {
		if !strings.Contains(service, "`"+string(code)+"`") {
			t.Errorf("docs/service.md lacks the error code %s", code)
		}
	}
	for _, m := range regexp.MustCompile(`# TYPE (firn_\w+)`).FindAllStringSubmatch(scrape(t), -1) {
		if !regexp.MustCompile("`" + m[1] + "[`{]").MatchString(service) {
			t.Errorf("docs/service.md lacks the metric %s", m[1])
		}
	}
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), need.Program(t, "promtool", "install Prometheus"), args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
