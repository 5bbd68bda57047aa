package callers_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/cli/callers"
)

func run(args ...string) (string, error) {
	var out strings.Builder
	cmd := callers.Command()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	err := cmd.Execute()
	return out.String(), err
}

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "callers.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAddKeepsTheFileAndOnlyADigest(t *testing.T) {
	for _, before := range []string{
		"", "# ours\n", "callers: [] # ours", "# ours\ncallers:\n",
		"\uFEFF# ours\r\ncallers:\r\n- name: a\r\n  certificate_names: [a]\r\n",
		"---\ncallers: # ours\n    - name: a\n      certificate_names: [a]",
	} {
		path := write(t, before)
		if before == "" {
			path += "-absent"
		}
		add := []string{"add", "No", "--callers", path, "--namespace", "*", "--actions", "issue, Read", "--counters", "orders,invoices:*", "--ids-per-second", "5"}
		token, err := run(add...)
		data, _ := os.ReadFile(path)
		after, token := string(data), strings.TrimSpace(token)
		if err != nil || strings.Contains(after, token) || !strings.Contains(after, fmt.Sprintf("%x", sha256.Sum256([]byte(token)))) || before != "" && !strings.Contains(after, "# ours") {
			t.Fatalf("%q became %q: %v", before, after, err)
		}
		if out, err := run(add...); err == nil || out != "" {
			t.Errorf("the same name again gave %q, %v", out, err)
		}
		const want = "no: [issue read] in * with counters [orders invoices:*]; 5 IDs a second; blocks up to 1000000\n"
		if out, err := run("check", path); err != nil || !strings.HasSuffix(out, want) {
			t.Errorf("check gave %q, %v", out, err)
		}
	}
}

func TestCheckNamesTheFault(t *testing.T) {
	const a = "- {name: a, certificate_names: [a]"
	for content, says := range map[string]string{
		"":                      "no list of callers",
		"caller: []":            `unknown field "caller"`,
		"callers:\n\t- name: a": "line 2 is indented with a tab",
		"callers:\r\n- name: a\r\n\u00a0 allow: []":                       "line 3 has a no-break space",
		"callers:\n- name:\u00a0a":                                        "line 2 has a no-break space",
		"```yaml\ncallers: []\n```\n":                                     "line 1 is a Markdown fence",
		"callers: []\n```\n":                                              "line 2 is a Markdown fence",
		"callers: [":                                                      "line 1",
		"callers:\n- {name: a}":                                           "needs token_sha256",
		"callers:\n- {name: a, token: hunter2}":                           `unknown field "token"`,
		"callers:\n- {name: a, token_sha256: [hunter2]}":                  "never the token",
		"callers:\n- {name: a, token_sha256: hunter2}":                    "token_sha256 must be a list",
		"callers:\n" + a + ", allow: [{namespace: x, actions: [write]}]}": `"write" is no action`,
		"callers:\n" + a + ", allow: [{namespace: x, actions: [issue], counters: ['*a']}]}": "prefix that ends in *",
		"callers:\n" + a + ", ids_per_second: -1}":                                          "from 1 to",
		"callers:\n" + a + "}\n" + a + "}":                                                  "earlier caller",
		"callers:\n" + a + "}\n- {name: b, certificate_names: [A]}":                         "shares the certificate",
	} {
		if _, err := run("check", write(t, content)); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %q", content, err, says)
		}
	}
}
