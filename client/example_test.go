package client_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/firnid/firn/client"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

func Example() {
	addr, stop := startServer()
	defer stop()

	ids, err := client.New([]string{addr}, client.Config{})
	if err != nil {
		log.Print(err)
		return
	}
	defer ids.Close()

	id, err := ids.Next(context.Background())
	fmt.Println(id > 0, err)
	// Output: true <nil>
}

func ExampleClient_Counter() {
	addr, stop := startServer()
	defer stop()
	ids, err := client.New([]string{addr}, client.Config{})
	if err != nil {
		log.Print(err)
		return
	}
	defer ids.Close()

	orders, err := ids.Counter("orders", counter.Config{})
	if err != nil {
		log.Print(err)
		return
	}
	defer orders.Close()
	fmt.Println(orders.Next(context.Background()))
	// Output: 1000 <nil>
}

// startServer stands for `firn counter create orders --start 1000` and `firn serve`.
func startServer() (addr string, stop func()) {
	st := memstore.New()
	if _, err := counter.Create(context.Background(), st, "", "orders", 1000); err != nil {
		log.Fatal(err)
	}
	srv, err := server.New(st, server.Config{})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- srv.Serve(ctx, server.Listeners{GRPC: listener}) }()
	return listener.Addr().String(), func() { cancel(); <-done }
}
