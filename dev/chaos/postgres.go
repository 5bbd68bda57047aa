package main

import (
	"context"
	"database/sql"
	"math/rand/v2"

	"github.com/firnid/firn/internal/testkit/postgres"
)

// pgServer is one PostgreSQL server.
type pgServer struct {
	server *postgres.Server
	admin  *sql.DB
}

// startPostgres sets the server to lose its latest commits in a crash, so
// that only the durability that Firn asks for itself protects the records.
func startPostgres() (*pgServer, error) {
	server, err := postgres.Start("", "synchronous_commit=off", "wal_writer_delay=10s")
	if err != nil {
		return nil, err
	}
	admin, err := server.Open("postgres")
	if err != nil {
		server.Close()
		return nil, err
	}
	return &pgServer{server, admin}, nil
}

func (p *pgServer) addrs() []string { return []string{p.server.Addr()} }

func (*pgServer) url(through []string) string { return postgres.URL(through[0], "postgres") }

func (p *pgServer) close() {
	_ = p.admin.Close()
	p.server.Close()
}

func (p *pgServer) faults() []storeFault {
	statement := func(text string) func(*rand.Rand) (heal, error) {
		return func(*rand.Rand) (heal, error) {
			return nothingToHeal, await(context.Background(), func(ctx context.Context) error {
				_, err := p.admin.ExecContext(ctx, text)
				return err
			})
		}
	}
	return []storeFault{
		{"every lease revoked", statement("UPDATE firn_records SET held_until = NULL")},
		{"every connection ended", statement("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()")},
		{"kill -9 of PostgreSQL", func(*rand.Rand) (heal, error) {
			p.server.Kill()
			return p.server.Restart, nil
		}},
	}
}
