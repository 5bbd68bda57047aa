package server_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/firnid/firn/client"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

// A real server for a test of code that uses the service.
func Example() {
	srv, err := server.New(memstore.New(), server.Config{})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- srv.Serve(ctx, server.Listeners{GRPC: listener}) }()

	ids, err := client.New([]string{listener.Addr().String()}, client.Config{})
	if err != nil {
		log.Fatal(err)
	}
	id, err := ids.Next(ctx)
	fmt.Println(id > 0, err)

	ids.Close()
	stop()
	fmt.Println(<-done)
	// Output:
	// true <nil>
	// <nil>
}
