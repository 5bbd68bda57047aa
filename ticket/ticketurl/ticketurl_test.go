package ticketurl

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/firnid/firn/ticket"
)

func TestSplit(t *testing.T) {
	for list, want := range map[string][]string{
		"mysql://a/d,mysql://b/d":                  {"mysql://a/d", "mysql://b/d"},
		"\ufeff mysql://a/d ,\r\nMySQL://b/d,\r\n": {"mysql://a/d", "MySQL://b/d"},
		"mysql://a/d\n\nmysql://b/d":               {"mysql://a/d", "mysql://b/d"},
		"postgres://u:p,q@a:1,b:2/d,mariadb://c/d": {"postgres://u:p,q@a:1,b:2/d", "mariadb://c/d"},
		" , ": nil,
	} {
		if got := split(list); !slices.Equal(got, want) {
			t.Errorf("split(%q) = %q, want %q", list, got, want)
		}
	}
}

func TestWrongListNamesItsCauseAndNoSecret(t *testing.T) {
	for list, want := range map[string]string{
		"":                                   "not 0",
		"u:secret@tcp(a)/d":                  "mysql://",
		"mysql://u:secret@a/d,etcd://b":      "server 2",
		"mysql://u:secret@a/d,b/d":           "each server needs its own URL",
		"mysql://u:secret@a":                 "no database",
		strings.Repeat("mysql://a/d,", 65):   "not 65",
		strings.Repeat("mysql://a/d,", 1e5):  "limit",
		"postgres://u:secret@a/d?table=A-B":  "a-z",
		"mysql://u:secret@a/d;mysql://u@b/d": "server 1",
	} {
		_, err := Open(t.Context(), list, ticket.Config{})
		if !errors.Is(err, ErrBadURL) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("Open(%.50q) = %v, want %q", list, err, want)
		}
	}
}
