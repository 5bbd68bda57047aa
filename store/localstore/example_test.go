package localstore_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store/localstore"
)

func Example() {
	// A real program names a lasting directory, such as localstore.DefaultDir().
	dir, err := os.MkdirTemp("", "firn")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	st, err := localstore.Open(dir)
	if err != nil {
		log.Panic(err)
	}
	defer st.Close()

	gen, err := firn.Open(context.Background(), st, firn.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer gen.Close()

	fmt.Println(gen.Status().TTL)
	// Output: 3s
}
