package firntest_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/firntest"
)

func Example() {
	ctx, ids := context.Background(), new(firntest.Source)
	fmt.Println(ids.Next(ctx))
	ids.Fail(firn.ErrFenced)
	fmt.Println(ids.Next(ctx))
	ids.Fail(nil)
	fmt.Println(ids.Next(ctx))
	// Output:
	// 100000000000000001 <nil>
	// 0 generator is fenced
	// 100000000000000002 <nil>
}

func TestOnlyValidIDsAreIssued(t *testing.T) {
	for last, want := range map[firn.ID][2]firn.ID{0: {1, 2}, math.MaxInt64 - 2: {math.MaxInt64 - 1, math.MaxInt64}, math.MaxInt64 - 1: {}, -1: {}} {
		got := [2]firn.ID{7, 7}
		if err := firntest.After(last).Fill(t.Context(), got[:]); got != want || errors.Is(err, firn.ErrInvalidID) != (want[0] == 0) {
			t.Errorf("after %d: %v, %v", last, got, err)
		}
	}
}
