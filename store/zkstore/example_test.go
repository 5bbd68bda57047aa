package zkstore_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store/zkstore"
)

func ExampleOpen() {
	ctx := context.Background()
	st, err := zkstore.Open(ctx, "zookeeper://firn@zk1,zk2,zk3/apps/firn?password_env=ZK_PASSWORD", zkstore.Options{})
	if err != nil {
		log.Print(err)
		return
	}
	defer st.Close()

	// The namespace was created once, with `firn namespace create default`.
	gen, err := firn.Open(ctx, st, firn.Config{})
	if err != nil {
		log.Print(err)
		return
	}
	defer gen.Close()
	fmt.Println(gen.Next(ctx))
}

func ExampleNew() {
	const timeout = 30 * time.Second // within the servers' bounds, so granted as asked
	conn, _, err := zk.Connect([]string{"zk1", "zk2", "zk3"}, timeout)
	if err != nil {
		log.Print(err)
		return
	}
	defer conn.Close()

	st, err := zkstore.New(conn, timeout, zkstore.Options{Root: "/apps/firn"})
	if err != nil {
		log.Print(err)
		return
	}
	defer st.Close()
}
