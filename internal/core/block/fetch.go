package block

import (
	"context"
	"errors"
	"fmt"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/remedy"
)

// fetch is the background work of getting one block.
type fetch struct {
	began host.Mono
	// done is closed once the block is a spare, or failure is lasting.
	done chan struct{}
	// failure is that of the latest attempt. The dispenser's lock guards it.
	failure error
}

func (d *Dispenser) prefetch() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fetch == nil && len(d.spares) == 0 && d.life.Err() == nil {
		d.startFetch(0)
	}
}

func (d *Dispenser) startFetch(demand int64) {
	issued, _ := d.count()
	d.fetchBlock(d.sizer.next(d.cfg.Host.Mono(), issued, demand))
}

func (d *Dispenser) fetchBlock(size int64) {
	f := &fetch{began: d.cfg.Host.Mono(), done: make(chan struct{})}
	d.fetch = f
	d.cfg.Host.Go(func() { d.run(f, size) })
}

// run keeps trying through an outage, so that the block is there when it ends.
func (d *Dispenser) run(f *fetch, size int64) {
	h := d.cfg.Host
	for pause := (host.Backoff{Limit: retryLimit(d.cfg.Timeout)}); ; {
		d.mu.Lock()
		d.dropIfResumed()
		setBacks, resumes := d.watch.setBacks, d.resumes.Load()
		d.mu.Unlock()

		ctx, cancel := h.WithTimeout(d.life, d.cfg.Timeout/2)
		b, err := d.lease(ctx, size)
		cancel()

		d.mu.Lock()
		switch {
		case d.life.Err() != nil:
			err = d.closed()
		case err == nil && d.watch.setBacks != setBacks:
			err = errors.New("the block may date from before the counter was set back")
		case err == nil && h.Resumes() != resumes:
			err = errResumed // It came after the check in lease.
		case err == nil:
			d.spares = append(d.spares, newSpan(b))
		}
		f.failure = err
		over := err == nil || lasting(err)
		if over {
			d.fetch = nil
			close(f.done)
		}
		d.mu.Unlock()
		if over {
			return
		}
		_ = pause.Wait(d.life, h) // The next attempt notices Close.
	}
}

// lease makes one attempt on the source, checks the outcome and alerts.
func (d *Dispenser) lease(ctx context.Context, size int64) (Block, error) {
	d.mu.Lock()
	// Only a block that came before this one was asked for must be below it.
	seen, probe := d.watch.seen, d.watch.probe
	d.mu.Unlock()
	if d.life.Err() != nil {
		return Block{}, d.closed()
	}
	if probe && size > 1 {
		if _, err := d.lease(ctx, 1); err != nil {
			return Block{}, err
		}
	}

	resumes := d.cfg.Host.Resumes()
	b, err := d.cfg.Source(ctx, size)
	if d.cfg.Host.Resumes() != resumes {
		return Block{}, errResumed // Every caller tries again.
	}
	low := false
	switch {
	case err != nil:
	case b.First < 0 || b.Last < b.First || b.Last-b.First >= size:
		err = fmt.Errorf("%w: asked for %d IDs of %q, the source gave %d to %d",
			ErrInvalid, size, d.cfg.Name, b.First, b.Last)
	case b.First <= seen:
		low = true
		err = fmt.Errorf("%w: %q gave a block from %d, though it had reached %d; to go on, %v",
			ErrSetBack, d.cfg.Name, b.First, seen, remedy.SayWhatWasLost)
	}
	if d.life.Err() != nil {
		return Block{}, d.closed()
	}
	if errors.Is(err, context.Canceled) {
		return Block{}, err // The caller left, which says nothing of the source.
	}

	d.mu.Lock()
	if errors.Is(err, errs.ErrSetBack) && !errors.Is(err, ErrAwaitsRecovery) || errors.Is(err, errs.ErrRetired) {
		d.drop() // After a set-back, another process may lease the same IDs.
	}
	event := d.watch.note(d.cfg.Name, b, low, err)
	d.mu.Unlock()
	if event.Kind != "" {
		d.cfg.Alert(event)
	}
	if err != nil {
		return Block{}, err
	}
	return b, nil
}

// watch follows the outcomes of leases.
type watch struct {
	// seen is the highest ID leased.
	seen     int64
	setBacks uint64
	// probe says that the source does not know that it was set back. It is then
	// tried with blocks of one, or the refused blocks would soon carry it past
	// seen, into IDs that others hold.
	probe bool
	// trouble is the kind of the last alert, until a lease succeeds.
	trouble alert.EventKind
	// failure is that of the latest lease.
	failure          error
	leases, failures uint64
}

// note returns an alert if the outcome begins or ends a state of trouble.
func (w *watch) note(name string, b Block, low bool, err error) alert.Event {
	before := w.trouble
	if w.failure = err; err == nil {
		w.leases++
	} else {
		w.failures++
	}
	switch {
	case err == nil:
		w.seen, w.probe, w.trouble = max(w.seen, b.Last), false, ""
		if before != "" {
			message := fmt.Sprintf("counter %q leases blocks again", name)
			return alert.Event{Kind: alert.Recovered, Worker: alert.NoWorker, Message: message}
		}
	case errors.Is(err, errs.ErrSetBack):
		w.setBacks++
		w.probe, w.trouble = w.probe || low, alert.StoreSetBack
	case before == "":
		w.trouble = alert.RenewalFailed
		err = fmt.Errorf("counter %q cannot lease a block; IDs flow while those in hand last: %w", name, err)
	}
	if w.trouble == before {
		return alert.Event{}
	}
	return alert.New(w.trouble, alert.NoWorker, err)
}
