// This program uses the code that ent generates, on the database that its
// arguments name: a dialect, a driver and a data source.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	entsql "entgo.io/ent/dialect/sql"
	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/firnid/firn/dev/ent"
	"github.com/firnid/firn/dev/ent/payment"
	"github.com/firnid/firn/firntest"
)

func main() {
	ctx, ids := context.Background(), new(firntest.Source)
	db, err := sql.Open(os.Args[2], os.Args[3])
	check(err)
	client := ent.NewClient(ent.Driver(entsql.OpenDB(os.Args[1], db)))
	check(client.Schema.Create(ctx))

	id, err := ids.Next(ctx)
	check(err)
	made, err := client.Payment.Create().SetID(id).SetCents(250).Save(ctx)
	check(err)
	got, err := client.Payment.Query().Where(payment.IDIn(made.ID)).Only(ctx)
	check(err)
	fmt.Printf("%T %[1]v %d", got.ID, got.Cents)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
