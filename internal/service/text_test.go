package service

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestAppendNumbersAgreesWithFmt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	starts := []int64{0, math.MaxInt64 - 299}
	for power := int64(100); power <= 1e18 && power > 0; power *= 10 {
		starts = append(starts, power-50, random.Int64N(power))
	}
	for _, start := range starts {
		for _, gaps := range []bool{false, true} {
			var ids []int64
			want := []byte("[")
			for offset := range int64(300) {
				if !gaps || random.IntN(4) > 0 {
					ids = append(ids, start+offset)
					want = fmt.Appendf(want, `%d","`, start+offset)
				}
			}
			if got := appendNumbers([]byte("["), ids, `","`); string(got) != string(want) {
				t.Fatalf("got %s\nwant %s", got, want)
			}
		}
	}
}

func BenchmarkHundredNumbers(b *testing.B) {
	ids, text := make([]int64, 100), make([]byte, 0, 4096)
	for i := range ids {
		ids[i] = 129791953081090705 + int64(i)
	}
	b.Run("appendNumbers", func(b *testing.B) {
		for b.Loop() {
			text = appendNumbers(text[:0], ids, `","`)
		}
	})
	b.Run("strconv", func(b *testing.B) {
		for b.Loop() {
			text = text[:0]
			for _, id := range ids {
				text = append(strconv.AppendInt(text, id, 10), `","`...)
			}
		}
	})
}
