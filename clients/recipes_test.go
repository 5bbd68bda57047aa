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

func TestRecipes(t *testing.T) {
	t.Parallel()
	db, s := postgres.New(t), serve(t, newStore(t))
	page, err := os.ReadFile("../docs/clients.md")
	check(t, err)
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
			source, err := os.ReadFile(filepath.Join(recipe.language.name, "recipes", recipe.source))
			check(t, err)
			shown := regexp.MustCompile(`(?s)(?:#|//) recipe\n(.*?)(?:#|//) end\n`).FindSubmatch(source)[1]
			if !strings.Contains(squeeze(page), squeeze(shown)) {
				t.Errorf("docs/clients.md does not show\n%s", shown)
			}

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
