package main

import (
	"context"
	"math/rand/v2"

	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/proxy"
)

// pgServer is PostgreSQL behind an address that follows the primary, as a managed database's does.
type pgServer struct {
	rig     *rig
	primary *postgres.Server
	front   *proxy.Proxy
}

// startPostgres sets the server to lose its latest commits in a crash, so
// that only the durability that Firn asks for itself protects the records.
func (r *rig) startPostgres() *pgServer {
	p := &pgServer{rig: r, primary: must(postgres.Start("", "synchronous_commit=off", "wal_writer_delay=10s"))}
	r.onClose(p.primary.Close)
	p.front = must(proxy.Start(p.primary.Addr()))
	r.onClose(p.front.Close)
	return p
}

func (p *pgServer) addrs() []string { return []string{p.front.Addr()} }

func (*pgServer) url(through []string) string { return postgres.URL(through[0], "postgres") }

func (p *pgServer) crash() heal {
	p.primary.Kill()
	return func() { check(p.primary.Restart()) }
}

// backup takes a dump, which is restored with the clients connected.
func (p *pgServer) backup() (restore func()) {
	dump := must(p.primary.Dump("postgres"))
	return func() { check(p.primary.Restore("postgres", dump)) }
}

// lagReplica starts a streaming replica and holds it back.
func (p *pgServer) lagReplica() (failOver func()) {
	replica := must(p.primary.StartReplica())
	p.rig.onClose(replica.Close)
	check(replica.Hold())
	return func() {
		p.primary.Kill()
		check(replica.Promote())
		p.switchTo(replica.Server)
	}
}

// recoverToNow prepares a point-in-time recovery of the whole server, with
// whatever data an application keeps beside Firn's records.
func (p *pgServer) recoverToNow() (restore func()) { return p.copyNow(true) }

// snapshotDisk prepares the same without a recovery, so on the same timeline.
func (p *pgServer) snapshotDisk() (restore func()) { return p.copyNow(false) }

func (p *pgServer) copyNow(recovery bool) (restore func()) {
	recovered := must(p.primary.StartCopy(recovery))
	p.rig.onClose(recovered.Close)
	return func() {
		p.primary.Kill()
		p.switchTo(recovered)
	}
}

func (p *pgServer) switchTo(s *postgres.Server) {
	p.primary = s
	p.front.Retarget(s.Addr())
}

func (p *pgServer) faults() []storeFault {
	statement := func(text string) func(*rand.Rand) heal {
		return func(*rand.Rand) heal {
			check(await(p.rig.ctx, func(context.Context) error { return p.primary.Exec(text) }))
			return nothingToHeal
		}
	}
	return []storeFault{
		{"every PostgreSQL lease revoked", statement("UPDATE firn_records SET held_until = NULL")},
		{"every PostgreSQL connection ended", statement("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()")},
		{"kill -9 of PostgreSQL", func(*rand.Rand) heal { return p.crash() }},
	}
}
