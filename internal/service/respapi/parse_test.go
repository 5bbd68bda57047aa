package respapi

import (
	"bytes"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/conns"
	"github.com/firnid/firn/store/memstore"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"*2\r\n$4\r\nINCR\r\n$1\r\na\r\n", "PING\r\n", "*0\r\n", "*-1\r\n", "*1\r\n$0\r\n\r\n", "*1\r\n$99999999999999999999\r\n",
		"*1\r\n$1\r\nab\r\n", "*1\r\r\n", " \n", "*" + strings.Repeat("0", maxCommandBytes), strings.Repeat("a ", 40) + "\n",
	} {
		f.Add([]byte(seed), 3)
	}
	f.Fuzz(func(t *testing.T, in []byte, cut int) {
		args, n, err := parse(in, nil)
		switch {
		case n < 0 || n > min(len(in), maxCommandBytes) || len(args) > maxArgs || n > 0 && err != nil:
			t.Fatalf("got %d words in %d bytes, %v", len(args), n, err)
		case n == 0 && err == nil && len(in) >= maxCommandBytes:
			t.Fatal("it waits for more than the limit")
		case n == 0:
			return
		}
		// However the network cuts a command, its first part just waits.
		if _, early, err := parse(in[:uint(cut)%uint(n)], nil); early != 0 || err != nil {
			t.Fatalf("a part gave %d, %v", early, err)
		}
		wire := appendHeader(nil, '*', int64(len(args)))
		for _, arg := range args {
			wire = appendBulk(wire, arg)
		}
		if again, n, err := parse(wire, nil); len(wire) <= maxCommandBytes && (err != nil || n != len(wire) || !slices.EqualFunc(args, again, bytes.Equal)) {
			t.Fatalf("%q came back as %q, %v", args, again, err)
		}
	})
}

func TestPipelinedINCRAllocatesNothing(t *testing.T) {
	st := memstore.New()
	for _, name := range []string{"a", "b"} {
		if _, err := counter.Create(t.Context(), st, "", name, 1); err != nil {
			t.Fatal(err)
		}
	}
	ready := make(chan bool, 2)
	svc, err := service.New(st, service.Config{
		Generator: firn.Config{Logger: slog.New(slog.DiscardHandler)}, MaxCount: 100, OnReadiness: func(r bool) { ready <- r },
	})
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { _ = svc.Run(t.Context()) })
	t.Cleanup(func() { running.Wait(); svc.Close() })
	<-ready

	c := New(svc, nil).newSession(new(conns.Conn))
	c.identify()
	in := []byte("*2\r\n$4\r\nINCR\r\n$1\r\na\r\n*2\r\n$4\r\nINCR\r\n$1\r\na\r\n*3\r\n$6\r\nincrby\r\n$1\r\nb\r\n$1\r\n1\r\n")
	// The race detector empties pools at random, so take the best of several.
	least := math.Inf(1)
	for range 50 {
		least = min(least, testing.AllocsPerRun(1, func() { c.out = c.out[:0]; c.runAll(in) }))
	}
	if least != 0 || string(c.out) != ":199\r\n:200\r\n:100\r\n" {
		t.Errorf("%v allocations, and the replies %q", least, c.out)
	}
}
