package recipes

import (
	"context"
	"net"
	"os/exec"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/publicid"
)

func (id PaymentID) MarshalBinary() ([]byte, error)  { return id.MarshalText() }
func (id *PaymentID) UnmarshalBinary(b []byte) error { return id.UnmarshalText(b) }

func TestGoRedis(t *testing.T) {
	addr, err := proc.FreeAddr()
	must(t, err)
	host, port, _ := net.SplitHostPort(addr)
	ctx := t.Context()
	program := need.Program(t, "redis-server", "apt-get install redis-server")
	server, err := proc.Start(exec.Command(program, "--bind", host, "--port", port, "--save", "", "--dir", t.TempDir()), "")
	must(t, err)
	defer server.Kill()
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	defer rdb.Close()
	must(t, server.WaitReady(func(ctx context.Context) error { return rdb.Ping(ctx).Err() }))

	customer := publicid.From[Customer](first)
	must(t, rdb.MSet(ctx, "plain", first.String(), "typed", PaymentID{first}, "public", customer).Err())
	var typed PaymentID
	var public publicid.ID[Customer]
	must(t, rdb.Get(ctx, "plain").Scan(&typed))
	must(t, rdb.Get(ctx, "public").Scan(&public))
	if plain, err := firn.ParseID(rdb.Get(ctx, "typed").Val()); err != nil || plain != first || typed.ID != first || public != customer {
		t.Errorf("read %v, %v and %v, %v", plain, typed, public, err)
	}
}
