package storeurl_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store/storeurl"
)

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "firn")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	ctx := context.Background()
	st, err := storeurl.Open(ctx, "local:"+dir) // or "etcd://10.0.0.1,10.0.0.2,10.0.0.3"
	if err != nil {
		log.Panic(err)
	}
	defer st.Close()

	gen, err := firn.Open(ctx, st, firn.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer gen.Close()

	id, err := gen.Next(ctx)
	fmt.Println(id > 0, err)
	// Output: true <nil>
}

func ExampleRedact() {
	fmt.Println(storeurl.Redact("postgres://firn:secret@db.example/ids?sslmode=verify-full"))
	// Output: postgres://firn@db.example/ids
}
