package storeurl_test

import (
	"testing"

	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/internal/testkit/zookeeper"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storeurl"
)

func serverID(t *testing.T, url string) string {
	t.Helper()
	st, err := storeurl.Open(t.Context(), url)
	sqltest.Must(t, err)
	defer st.Close()
	id, err := st.(store.ServerNamer).ServerID(t.Context())
	sqltest.Must(t, err)
	return id
}

func TestServerID(t *testing.T) {
	// Each function starts a server and returns two stores on it.
	databases := func(k *sqltest.Kind) func(*testing.T) (string, string) {
		return func(t *testing.T) (string, string) {
			server := k.Private(t)
			return k.DatabaseOn(t, server).URL(), k.DatabaseOn(t, server).URL()
		}
	}
	for name, start := range map[string]func(*testing.T) (string, string){
		"PostgreSQL": databases(sqltest.Postgres),
		"MariaDB":    databases(sqltest.MariaDB),
		"etcd": func(t *testing.T) (string, string) {
			url := "etcd://" + etcd.New(t).Addr()
			return url + "/a", url + "/b"
		},
		"ZooKeeper": func(t *testing.T) (string, string) {
			url := zookeeper.New(t).URL()
			return url + "/a", url + "/b"
		},
		"local": func(t *testing.T) (string, string) {
			url := "local:" + t.TempDir()
			return url, url + "/."
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, sibling := start(t)
			stranger, _ := start(t)
			id := serverID(t, first)
			if got := serverID(t, sibling); got != id {
				t.Errorf("one server is named %q and %q", id, got)
			}
			if serverID(t, stranger) == id {
				t.Errorf("two servers are both named %q", id)
			}
		})
	}
}
