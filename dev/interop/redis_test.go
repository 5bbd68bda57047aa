package interop

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

func TestGoRedis(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		t.Run(fmt.Sprint("RESP", protocol), func(t *testing.T) {
			ctx, st := t.Context(), memstore.New()
			if _, err := counter.Create(ctx, st, "", "orders", 1); err != nil {
				t.Fatal(err)
			}
			s := idserver.StartReady(t, st, server.Config{TokenFile: idserver.TokenFile(t)})
			connect := func(password string) *redis.Client {
				rdb := redis.NewClient(&redis.Options{Addr: s.RESP, Password: password, Protocol: protocol, ReadTimeout: time.Minute})
				t.Cleanup(func() { rdb.Close() })
				return rdb
			}
			rdb := connect(idserver.Token)
			last := int64(0)
			expect := func(cmd *redis.IntCmd, step int64) {
				t.Helper()
				if last += step; cmd.Err() != nil || cmd.Val() != last {
					t.Fatalf("%v, want %d", cmd, last)
				}
			}
			expect(rdb.Incr(ctx, "orders"), 1)
			expect(rdb.IncrBy(ctx, "orders", 10), 10)
			for _, pipe := range []redis.Pipeliner{rdb.Pipeline(), rdb.TxPipeline()} {
				for range 100 {
					pipe.Incr(ctx, "orders")
				}
				cmds, err := pipe.Exec(ctx)
				if err != nil || len(cmds) != 100 {
					t.Fatalf("%d replies, %v", len(cmds), err)
				}
				for _, cmd := range cmds {
					expect(cmd.(*redis.IntCmd), 1)
				}
			}

			texts, err := rdb.Do(ctx, "FIRN.NEXT", 3).StringSlice()
			if err != nil || len(texts) != 3 {
				t.Fatalf("FIRN.NEXT: %v, %v", texts, err)
			}
			var previous firn.ID
			for _, text := range texts {
				id, err := firn.ParseID(text)
				if err != nil || id <= previous {
					t.Errorf("FIRN.NEXT: %v, %v", texts, err)
				}
				previous = id
			}

			for _, cmd := range []redis.Cmder{rdb.Set(ctx, "orders", 0, 0), rdb.Decr(ctx, "orders"), rdb.Del(ctx, "orders")} {
				if cmd.Err() == nil || !strings.Contains(cmd.Err().Error(), "is refused") {
					t.Errorf("got %v", cmd)
				}
			}
			if err := connect("not-the-token-of-the-server").Incr(ctx, "orders").Err(); !redis.IsAuthError(err) {
				t.Errorf("with a wrong token: %v", err)
			}
			expect(rdb.Incr(ctx, "orders"), 1)
		})
	}
}
