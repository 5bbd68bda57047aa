package postgres_test

import (
	"context"
	"fmt"
	"log"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store/sqlstore/postgres"
)

func ExampleOpen() {
	ctx := context.Background()
	st, err := postgres.Open(ctx, "postgres://firn@db.example.com:5432/app?password_file=/run/secrets/firn&tls=true", postgres.Options{})
	if err != nil {
		log.Fatal(err)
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
