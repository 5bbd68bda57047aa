package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/host"
)

// counterName is the counter that every run has.
const counterName = "orders"

// kind is what a call asks for.
type kind int

const (
	snowflakes kind = iota
	numbers
	// starting is an attempt to open a generator or a counter, and is told only if it fails.
	starting
	// other has nothing to audit.
	other
)

// call is one request and what came of it.
type call struct {
	Kind kind
	// Began is by the machine's clock, whatever the process's own says.
	Began    time.Time
	Runs     []idRun
	Coasting bool
	Err      string
}

// request makes one call.
type request func(context.Context) (call, error)

// caller makes calls at a fixed rate.
type caller struct {
	every, limit time.Duration
	tell         func(call)
}

// inTurn starts each call after the last has returned, so their IDs must rise.
func (c caller) inTurn(ctx context.Context, req request) {
	for c.wait(ctx) {
		c.once(ctx, req)
	}
}

// regardless starts calls whether or not the last has returned. A caller that
// waited its turn would make few in an outage, and so understate the failures.
func (c caller) regardless(ctx context.Context, req request) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for c.wait(ctx) {
		calls.Go(func() { c.once(ctx, req) })
	}
}

// wait has all processes call in the same tick, so that two holders of one worker would collide.
func (c caller) wait(ctx context.Context) bool {
	return host.Sleep(ctx, time.Until(time.Now().Truncate(c.every).Add(c.every)))
}

func (c caller) once(ctx context.Context, req request) {
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, c.limit)
	defer cancel()
	made, err := req(limited)
	if made.Began = began; err != nil && ctx.Err() == nil {
		made.Err = err.Error()
	}
	if err == nil || made.Err != "" || len(made.Runs) > 0 {
		c.tell(made)
	}
}

// batchOf asks for size IDs through fill.
func batchOf[ID ~int64](k kind, size int, fill func(context.Context, []ID) error) request {
	return func(ctx context.Context) (call, error) {
		ids := make([]ID, size)
		if err := fill(ctx, ids); err != nil {
			return call{Kind: k}, err
		}
		return call{Kind: k, Runs: runsOf(ids)}, nil
	}
}

func oneOf(source firn.Source) request {
	return batchOf(snowflakes, 1, func(ctx context.Context, ids []firn.ID) (err error) {
		ids[0], err = source.Next(ctx)
		return err
	})
}

// overHTTP asks one server for IDs.
func overHTTP(web *http.Client, k kind, addr string, count int) request {
	url := fmt.Sprintf("http://%s/v1/ids?count=%d", addr, count)
	if k == numbers {
		url = fmt.Sprintf("http://%s/v1/counters/%s/ids?count=%d", addr, counterName, count)
	}
	return func(ctx context.Context) (call, error) {
		var reply struct {
			IDs      []firn.ID
			Coasting bool
		}
		body, err := fetch(ctx, web, http.MethodPost, url, http.StatusOK)
		if err == nil {
			err = json.Unmarshal(body, &reply)
		}
		if err == nil && len(reply.IDs) != count {
			err = fmt.Errorf("%s gave %d IDs", url, len(reply.IDs))
		}
		return call{Kind: k, Runs: runsOf(reply.IDs), Coasting: reply.Coasting}, err
	}
}

func fetch(ctx context.Context, web *http.Client, method, url string, want int) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	res, err := web.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err == nil && res.StatusCode != want {
		err = fmt.Errorf("%s: %s: %.300s", url, res.Status, body)
	}
	return body, err
}
