package backfill_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/backfill"
	"github.com/firnid/firn/store/memstore"
)

func ExampleIDs() {
	ctx, st := context.Background(), memstore.New()

	// The epoch must be before the oldest row.
	layout, err := firn.ParseLayout("time=41,worker=10,sequence=12,epoch=2015-01-01")
	if err != nil {
		log.Fatal(err)
	}
	if _, err := firn.SetLayout(ctx, st, firn.LayoutChange{Namespace: "orders", Layout: layout}); err != nil {
		log.Fatal(err)
	}

	ids, err := backfill.IDs(ctx, st, backfill.Config{Namespace: "orders"}, []time.Time{
		time.Date(2021, 6, 1, 9, 30, 0, 0, time.UTC),
		time.Date(2017, 2, 3, 0, 0, 0, 0, time.UTC),
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, id := range ids {
		fields, _ := layout.Decode(id)
		fmt.Println(fields.Time)
	}
	// Output:
	// 2021-06-01 09:30:00 +0000 UTC
	// 2017-02-03 00:00:00 +0000 UTC
}
