package ulid_test

import (
	"fmt"

	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

func ExampleNew() {
	first, second := ulid.New(), ulid.New()
	fmt.Println(first.String() < second.String())
	// Output: true
}

func ExampleParse() {
	id, err := ulid.Parse("01fwhe4ydgfk1shh6w1g60eecf")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(id, id.Time())
	fmt.Println(uuid.UUID(id))
	// Output:
	// 01FWHE4YDGFK1SHH6W1G60EECF 2022-02-22 19:22:22 +0000 UTC
	// 017f22e2-79b0-7cc3-98c4-dc0c0c07398f
}
