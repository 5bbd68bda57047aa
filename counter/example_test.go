package counter_test

import (
	"context"
	"fmt"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/store/memstore"
)

func Example() {
	ctx := context.Background()
	st := memstore.New() // A real program needs a store that lasts.
	defer st.Close()

	// Once, or with `firn counter create orders --start 1000`.
	if _, err := counter.Create(ctx, st, "", "orders", 1000); err != nil {
		fmt.Println(err)
		return
	}

	orders, err := counter.Open(ctx, st, "orders", counter.Config{})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer orders.Close()

	fmt.Println(orders.Lease(ctx, 500))
	fmt.Println(orders.Next(ctx))
	fmt.Println(orders.Next(ctx))
	// Output:
	// {1000 1499} <nil>
	// 1500 <nil>
	// 1501 <nil>
}
