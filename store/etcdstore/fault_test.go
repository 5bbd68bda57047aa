package etcdstore

import (
	"context"
	"testing"

	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/storefault"
	"github.com/firnid/firn/store"
)

func backend(server *etcd.Server) storefault.Backend {
	return storefault.Backend{
		Addr: server.Addr(),
		Open: func(addr string) (store.Store, error) { return Open(context.Background(), "etcd://"+addr, Options{}) },
		Delete: func(key string) error {
			c := must(server.Client())
			defer c.Close()
			_, err := c.Delete(context.Background(), "/firn/records/"+key)
			return err
		},
		Stop:    server.Kill,
		Restart: server.Restart,
		TTL:     etcd.MinTTL,
	}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	storefault.Run(t, backend(etcd.New(t)))
}

func BenchmarkScale(b *testing.B) {
	server := must(etcd.Start(b.TempDir()))
	b.Cleanup(server.Stop)
	storefault.Scale(b, backend(server), storefault.Fleet{Size: 1024, Connections: 1024})
}

func BenchmarkWide(b *testing.B) {
	server := must(etcd.Start(b.TempDir()))
	b.Cleanup(server.Stop)
	storefault.Scale(b, backend(server), storefault.Fleet{Size: 4096, Connections: 256})
}

func BenchmarkCrowd(b *testing.B) {
	server := must(etcd.Start(b.TempDir()))
	b.Cleanup(server.Stop)
	storefault.Crowd(b, backend(server))
}
