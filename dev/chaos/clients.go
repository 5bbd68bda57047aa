package main

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/host"
)

// callTimeout is what a caller of the service is prepared to wait.
const callTimeout = time.Second

// tally counts the clients' calls.
type tally struct {
	mu            sync.Mutex
	calls, failed int
	// served is when the latest successful batch call began.
	served time.Time
}

// drive starts a call at a fixed rate, whether or not the last has returned.
// A caller that waited its turn would make few calls during an outage, and
// so understate the error rate.
func (t *tally) drive(ctx context.Context, record func(idRun), call func(context.Context) ([]firn.ID, error)) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for pace := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-pace {
		calls.Go(func() {
			began := time.Now()
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
			defer cancel()
			ids, err := call(ctx)
			for r := range runsOf(ids) {
				record(r)
			}
			t.mu.Lock()
			defer t.mu.Unlock()
			if t.calls++; err != nil {
				t.failed++
			} else if len(ids) > 1 && began.After(t.served) {
				t.served = began
			}
		})
	}
}

func (t *tally) servedSince(since time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.served.After(since)
}

func batchOf(source firn.Source, size int) func(context.Context) ([]firn.ID, error) {
	return func(ctx context.Context) ([]firn.ID, error) {
		ids := make([]firn.ID, size)
		if err := source.Fill(ctx, ids); err != nil {
			return nil, err
		}
		return ids, nil
	}
}

func oneOf(source firn.Source) func(context.Context) ([]firn.ID, error) {
	return func(ctx context.Context) ([]firn.ID, error) {
		id, err := source.Next(ctx)
		if err != nil {
			return nil, err
		}
		return []firn.ID{id}, nil
	}
}

// poll draws from one server over HTTP, ready or not, which also shows what
// worker it holds. Its failures are expected and not counted.
func (n *node) poll(ctx context.Context, addr string) {
	web := &http.Client{Transport: &http.Transport{}, Timeout: 10 * time.Second}
	defer web.CloseIdleConnections()
	for host.Sleep(ctx, 100*time.Millisecond) {
		began := time.Now()
		res, err := web.Get("http://" + addr + "/v1/ids?count=100")
		if err != nil {
			continue
		}
		var body struct{ IDs []firn.ID }
		if json.NewDecoder(res.Body).Decode(&body) == nil {
			for r := range runsOf(body.IDs) {
				n.issued(r, began)
			}
		}
		_ = res.Body.Close()
	}
}
