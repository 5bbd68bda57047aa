package ticketurl_test

import (
	"context"
	"fmt"
	"log"

	"github.com/firnid/firn/ticket"
	"github.com/firnid/firn/ticket/ticketurl"
)

func ExampleOpen() {
	ctx := context.Background()
	tickets, err := ticketurl.Open(ctx, "mysql://firn@db1.example.com/ids,mysql://firn@db2.example.com/ids", ticket.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer tickets.Close()
	fmt.Println(tickets.Next(ctx))
}
