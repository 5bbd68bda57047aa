//go:build unix

package clients_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/postgres"
)

// The programs that the page quotes are run by TestRecipes or by clients/check.
func TestThePageShowsTheRecipes(t *testing.T) {
	page, err := os.ReadFile("../docs/clients.md")
	check(t, err)
	sources, err := filepath.Glob("*/recipes/*.*")
	check(t, err)
	marked := regexp.MustCompile(`(?s)(?:#|//) recipe\n(.*?)(?:#|//) end\n`)
	recipes := 0
	for _, path := range append(sources, "typescript/test/commonjs.test.cts") {
		source, err := os.ReadFile(path)
		check(t, err)
		for _, match := range marked.FindAllSubmatch(source, -1) {
			recipes++
			if !strings.Contains(squeeze(page), squeeze(match[1])) {
				t.Errorf("docs/clients.md does not show this, from %s:\n%s", path, match[1])
			}
		}
	}
	if recipes == 0 {
		t.Error("no recipe was found")
	}
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	db, s := postgres.New(t), serve(t, newStore(t))
	for _, recipe := range []struct {
		language        *language
		source, program string
	}{
		{typescript, "drizzle.ts", "build/recipes/drizzle.js"},
		{python, "sqlalchemy_recipe.py", "sqlalchemy_recipe.py"},
		{python, "django_recipe.py", "django_recipe.py"},
		{java, "JdbcRecipe.java", "JdbcRecipe"},
	} {
		t.Run(recipe.source, func(t *testing.T) {
			name, err := db.CreateDatabase()
			check(t, err)
			conn, err := db.Open(name)
			check(t, err)
			defer conn.Close()
			_, err = conn.Exec("CREATE TABLE orders (id bigint PRIMARY KEY, item text NOT NULL)")
			check(t, err)
			url := postgres.URL(db.Addr(), name)
			if recipe.language == java {
				url = fmt.Sprintf("jdbc:postgresql://%s/%s?user=%s&password=%s", db.Addr(), name, postgres.User, postgres.Password)
			}
			printed := output(t, recipe.language.command(t, recipe.program, s.url, url))
			var stored int64
			check(t, conn.QueryRow("SELECT id FROM orders WHERE item = 'tea'").Scan(&stored))
			if printed != fmt.Sprintln(stored) || stored < 1<<53 {
				t.Errorf("the program printed %q, and the row has %d", printed, stored)
			}
		})
	}
}

func squeeze(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
