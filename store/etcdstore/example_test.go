package etcdstore_test

import (
	"context"
	"fmt"
	"log"
	"os"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/store/etcdstore"
)

func ExampleOpen() {
	addr, stop := startEtcd()
	defer stop()

	ctx := context.Background()
	st, err := etcdstore.Open(ctx, "etcd://"+addr, etcdstore.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer st.Close()

	// Do this once, when the store is set up, and not at every start.
	if _, err := firn.CreateNamespace(ctx, st, firn.NamespaceConfig{}); err != nil {
		log.Panic(err)
	}

	gen, err := firn.Open(ctx, st, firn.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer gen.Close()

	fmt.Println(gen.Status().TTL)
	// Output: 30s
}

func ExampleNew() {
	addr, stop := startEtcd()
	defer stop()

	client, err := clientv3.New(clientv3.Config{Endpoints: []string{addr}})
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	st, err := etcdstore.New(client, etcdstore.Options{Prefix: "/payments/firn"})
	if err != nil {
		log.Panic(err)
	}
	defer st.Close()

	_, err = firn.CreateNamespace(context.Background(), st, firn.NamespaceConfig{Floor: 1_000_000})
	fmt.Println(err)
	// Output: <nil>
}

func startEtcd() (addr string, stop func()) {
	dir, err := os.MkdirTemp("", "etcd")
	if err != nil {
		log.Panic(err)
	}
	server, err := etcd.Start(dir, etcd.NoSync)
	if err != nil {
		log.Panic(err)
	}
	return server.Addr(), func() {
		server.Stop()
		_ = os.RemoveAll(dir)
	}
}
