package publicid_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/firnid/firn/publicid"
)

func Example() {
	// A program gets its own keys from LoadKeys or KeysFromEnv.
	keys, err := publicid.ParseKeys("1:e62593f9a7ddd5a5bb102a2fe7d0c9e742f799d40e49b5a4b8e6677ff2346024")
	if err != nil {
		log.Fatal(err)
	}
	orders, err := publicid.New("ord", keys)
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(orders.Encode(1541815603606036480))
	fmt.Println(orders.Decode("ord_146bazsg62s6y7hngyw502s2yp1"))

	_, err = orders.Decode("ord_146bazsg62s6y7hngyw502s2yp2")
	fmt.Println(errors.Is(err, publicid.ErrInvalid))
	// Output:
	// ord_146bazsg62s6y7hngyw502s2yp1 <nil>
	// 1541815603606036480 <nil>
	// true
}
