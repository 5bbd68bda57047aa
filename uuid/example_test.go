package uuid_test

import (
	"fmt"

	"github.com/firnid/firn/uuid"
)

func ExampleNewV7() {
	first, second := uuid.NewV7(), uuid.NewV7()
	fmt.Println(first.Version(), first.Compare(second))
	// Output: 7 -1
}

func ExampleFillV7() {
	ids := make([]uuid.UUID, 1000)
	uuid.FillV7(ids)
	fmt.Println(ids[0].String() < ids[999].String())
	// Output: true
}

func ExampleParse() {
	id, err := uuid.Parse("017F22E2-79B0-7CC3-98C4-DC0C0C07398F")
	if err != nil {
		fmt.Println(err)
		return
	}
	made, _ := id.Time()
	fmt.Println(id, made)
	// Output: 017f22e2-79b0-7cc3-98c4-dc0c0c07398f 2022-02-22 19:22:22 +0000 UTC
}
