package block

import (
	"context"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/host"
)

// line is the calls that wait for a strict counter's next write. The dispenser's lock guards it.
type line struct {
	waiting []*request
	// serving says that a goroutine is writing for them.
	serving bool
	// failure is that of the latest write.
	failure error
}

type request struct {
	size  int64
	block Block
	err   error
	done  host.Signal
	// left says that the caller has stopped waiting.
	left bool
}

// exactly takes the very next IDs from the source. Calls that come during a
// write share the next one.
func (d *Dispenser) exactly(ctx context.Context, size int64) (Block, error) {
	if ctx == nil {
		return Block{}, errNilContext
	}
	if err := ctx.Err(); err != nil {
		return Block{}, err
	}
	r := &request{size: size, done: host.NewSignal()}
	d.mu.Lock()
	d.line.waiting = append(d.line.waiting, r)
	if !d.line.serving {
		d.line.serving = true
		d.cfg.Host.Go(d.serve)
	}
	d.mu.Unlock()

	served, err := d.cfg.Host.Wait(ctx, r.done, d.cfg.Timeout)
	if served {
		return r.block, r.err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if r.left = true; err != nil {
		return Block{}, interrupted(err, d.line.failure)
	}
	if d.line.failure == nil {
		return Block{}, fmt.Errorf("%w: %q had no answer within %v", ErrUnavailable, d.cfg.Name, d.cfg.Timeout)
	}
	return Block{}, fmt.Errorf("%w: %q has tried for %v: %w", ErrUnavailable, d.cfg.Name, d.cfg.Timeout, d.line.failure)
}

func (d *Dispenser) serve() {
	h, pause := d.cfg.Host, host.Backoff{Limit: retryLimit(d.cfg.Timeout)}
	for {
		batch, size := d.nextBatch()
		if size == 0 {
			return
		}
		ctx, cancel := h.WithTimeout(d.life, d.cfg.Timeout/2)
		b, err := d.lease(ctx, size)
		cancel()

		d.mu.Lock()
		d.line.failure = err
		retry := err != nil && !lasting(err)
		if retry {
			d.line.waiting = append(batch, d.line.waiting...)
		} else if err == nil {
			d.spent += uint64(b.Last-b.First) + 1
		}
		d.mu.Unlock()
		if retry {
			_ = pause.Wait(d.life, h) // The next attempt notices Close.
			continue
		}
		pause.Reset()
		d.share(batch, b, err)
	}
}

// nextBatch takes the calls for one write out of the line, or ends the serving.
func (d *Dispenser) nextBatch() (batch []*request, size int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	waiting := slices.DeleteFunc(d.line.waiting, func(r *request) bool { return r.left })
	n := 0
	for ; n < len(waiting) && size+waiting[n].size <= MaxSize; n++ {
		size += waiting[n].size
	}
	d.line.waiting, d.line.serving = waiting[n:], n > 0
	return waiting[:n:n], size
}

// share gives each call its part of a block, which is short only at the end of int64.
func (d *Dispenser) share(batch []*request, b Block, err error) {
	left := b.Last - b.First + 1
	for _, r := range batch {
		if r.err = err; err == nil && r.size > left {
			r.err = fmt.Errorf("%w: %q has reached the largest ID", ErrExhausted, d.cfg.Name)
		} else if err == nil {
			r.block.First = b.Last - (left - 1)
			r.block.Last, left = r.block.First+(r.size-1), left-r.size
		}
		r.done.Notify()
	}
}
