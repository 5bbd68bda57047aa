package sqlstore_test

import (
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/internal/testkit/storefault"
	"github.com/firnid/firn/store"
)

// backend leads to db through addr, and crashes its server on request.
func backend(db *sqltest.Database, addr string) storefault.Backend {
	return storefault.Backend{
		Addr:   addr,
		Open:   func(addr string) (store.Store, error) { return openURL(db.Via(addr), nil) },
		Delete: func(key string) error { return deleteKey(db, key) },
		Restart: func() error {
			db.Server.Kill()
			return db.Server.Restart()
		},
		Stop: db.Server.Kill,
		TTL:  time.Second,
	}
}

func TestFaults(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.DatabaseOn(t, kind.Private(t))
		storefault.Run(t, backend(db, db.Server.Addr()))
	})
}

func TestFaultsBehindPgBouncer(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres.DatabaseOn(t, sqltest.Postgres.Private(t))
	storefault.Run(t, backend(db, pooler(t, db)))
}

func BenchmarkScale(b *testing.B) {
	for _, kind := range []*sqltest.Kind{sqltest.Postgres, sqltest.MariaDB} {
		b.Run(kind.Name, func(b *testing.B) {
			db := kind.DatabaseOn(b, kind.Private(b))
			storefault.Scale(b, backend(db, db.Server.Addr()), storefault.Fleet{Size: 1024, Connections: 32})
		})
	}
}

func BenchmarkWide(b *testing.B) {
	db := sqltest.Postgres.DatabaseOn(b, sqltest.Postgres.Private(b))
	storefault.Scale(b, backend(db, db.Server.Addr()), storefault.Fleet{Size: 4096, Connections: 32})
}

func BenchmarkCrowd(b *testing.B) {
	db := sqltest.Postgres.DatabaseOn(b, sqltest.Postgres.Private(b))
	storefault.Crowd(b, backend(db, db.Server.Addr()))
}
