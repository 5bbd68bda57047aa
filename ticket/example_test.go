package ticket_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	_ "github.com/go-sql-driver/mysql"

	"github.com/firnid/firn/ticket"
)

func ExampleNew() {
	var servers []ticket.Server
	for _, name := range []string{"ODD_DSN", "EVEN_DSN"} { // the same order in every process
		db, err := sql.Open("mysql", os.Getenv(name))
		if err != nil {
			log.Fatal(err)
		}
		servers = append(servers, ticket.Server{DB: db, Name: name})
	}
	ctx := context.Background()
	tickets, err := ticket.New(ctx, servers, ticket.Config{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tickets.Next(ctx))
}
