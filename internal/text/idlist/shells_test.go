package idlist

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/mariadb"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/postgres"
)

// testShell has a SQL shell print seeded tables of awkward texts in each mode.
// A mode that keeps any text must be read exactly. In the others, each row is
// read, in order, or something is refused; and with tame texts nothing is.
func testShell(t *testing.T, command []string, exact, lossy []string) {
	const tables, marker = 40, "NEXTTABLE"
	random := rand.New(rand.NewPCG(12, 17))
	pieces := []string{`"`, `"`, " ", "# ", "7", "a", "上", "é", "+", "--", ",", ";", "|", " | ", "\t", "\n"}
	const tamePieces = 12
	var script strings.Builder
	var want [tables][]string
	for i := range want {
		text := func() (s string) {
			for range random.IntN(5) {
				s += pieces[random.IntN(tamePieces+i%2*(len(pieces)-tamePieces))]
			}
			return s
		}
		var selects []string
		for range 4 {
			id := fmt.Sprint(random.Int64() >> (i % 3 * 28))
			cells := []string{"'" + text() + "' AS a", "'" + text() + "' AS b"}
			selects = append(selects, "SELECT "+strings.Join(slices.Insert(cells, i/6%3, id+" AS id"), ", "))
			want[i] = append(want[i], id)
		}
		fmt.Fprintf(&script, "%s;\nSELECT 1 AS %s;\n", strings.Join(selects, " UNION ALL "), marker)
	}
	for _, mode := range slices.Concat(exact, lossy) {
		var printed []string
		cmd := exec.CommandContext(t.Context(), command[0], slices.Concat(strings.Fields(mode), command[1:])...)
		cmd.Stdin, cmd.Env = strings.NewReader(script.String()), append(cmd.Environ(), "PGCLIENTENCODING=UTF8")
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v", mode, err)
		}
		// The marker's own table ends with its value, and any lines drawn under that.
		for i, part := range strings.Split(strings.ReplaceAll(string(out), strings.ToLower(marker), marker), marker) {
			lines := strings.Split(part, "\n")
			if i > 0 {
				lines = lines[1+slices.IndexFunc(lines, func(l string) bool { return strings.Contains(l, "1") }):]
				if strings.HasPrefix(lines[0], "+") || strings.HasPrefix(lines[0], "└") {
					lines = lines[1:]
				}
			}
			printed = append(printed, strings.Join(lines[:max(len(lines)-1, 0)], "\n"))
		}
		for i := range want {
			items, messages := read(t, strings.NewReader(printed[i]), "id")
			var got []string
			for item := range strings.FieldsSeq(items) {
				if id, _, ok := strings.Cut(item, "@"); ok {
					got = append(got, id)
				}
			}
			mayRefuse := i%2 == 1 && slices.Contains(lossy, mode)
			if messages != "" && !mayRefuse || messages == "" && !slices.Equal(got, want[i]) {
				t.Errorf("%s: got %s (%s), want %s from\n%s", mode, items, messages, want[i], printed[i])
			}
		}
	}
}

func TestSQLiteShell(t *testing.T) {
	shell := need.Program(t, "sqlite3", "apt-get install sqlite3")
	testShell(t, []string{shell, "-batch", "-header", ":memory:"}, []string{"-csv"}, []string{"-list", "-tabs", "-box", "-table", "-markdown"})
}

func TestPostgresShell(t *testing.T) {
	shell := need.Program(t, "psql", "apt-get install postgresql-client")
	testShell(t, []string{shell, "-X", postgres.New(t).URL()}, []string{"--csv", "-q"}, []string{"-A", "-P border=2", "-P linestyle=unicode"})
}

func TestMariaDBShell(t *testing.T) {
	shell := need.Program(t, "mariadb", "apt-get install mariadb-client")
	mariadb.Need(t)
	server, err := mariadb.Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	host, port, _ := net.SplitHostPort(server.Addr())
	testShell(t, []string{shell, "-h", host, "-P", port, "-u", mariadb.User, "-p" + mariadb.Password, "--skip-ssl", "--default-character-set=utf8mb4"},
		[]string{"--no-defaults --batch"}, []string{"--no-defaults --table"})
}
