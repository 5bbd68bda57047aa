package counter

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/text/numfmt"
	"github.com/firnid/firn/store"
)

// maxIdleSeries bounds the memory of a [Formatted]. Closing a series loses only the numbers in its hand.
const maxIdleSeries = 12_000

// Formatted hands out the numbers of a counter that has a [Format]. It is safe for concurrent use.
type Formatted struct {
	store   store.Store
	name    string
	format  *numfmt.Format
	cfg     Config
	maxIdle int

	mu sync.Mutex
	// open is nil after Close.
	open map[numfmt.Series]*openSeries
	// idle has the open series that no call is using, the longest idle first.
	idle list.List
}

type openSeries struct {
	*Counter
	series numfmt.Series
	// calls counts those under way. Without any, place is its element of idle.
	calls int
	place *list.Element
}

var errNotOpened = fmt.Errorf("%w: this Formatted did not come from OpenFormatted", ErrInvalid)

// OpenFormatted returns a counter that was defined with a [Format]. cfg applies to each of its series, which is opened
// on its first use. ctx bounds only the opening.
func OpenFormatted(ctx context.Context, st store.Store, name string, cfg Config) (*Formatted, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	info, err := findFormatted(ctx, st, cfg.Namespace, name)
	if errors.Is(err, ErrNotFound) {
		if _, plainErr := inspect(ctx, st, cfg.Namespace, name); plainErr == nil {
			return nil, fmt.Errorf("%w: counter %q has no format, so use counter.Open", ErrInvalid, name)
		}
	}
	if err != nil {
		return nil, err
	}
	format, err := info.Format.parse()
	if err != nil {
		return nil, err
	}
	return &Formatted{
		store: st, name: strings.TrimSuffix(info.Name, ":*"), format: format, cfg: cfg,
		maxIdle: maxIdleSeries, open: map[numfmt.Series]*openSeries{},
	}, nil
}

// Next returns the next number of a document's series.
func (f *Formatted) Next(ctx context.Context, doc Document) (string, error) {
	var number [1]string
	err := f.Fill(ctx, doc, number[:])
	return number[0], err
}

// Fill fills numbers from one series, in rising order. After an error they are all empty.
func (f *Formatted) Fill(ctx context.Context, doc Document, numbers []string) error {
	clear(numbers)
	if f == nil || f.format == nil {
		return errNotOpened
	}
	series, err := seriesOf(f.format, doc)
	if err != nil || len(numbers) == 0 {
		return err
	}
	s, err := f.acquire(ctx, series)
	if err != nil {
		return err
	}
	defer f.release(s)

	plain := make([]int64, len(numbers))
	if err := s.Fill(ctx, plain); err != nil {
		return err
	}
	for i, n := range plain {
		numbers[i] = f.format.Render(series, n)
	}
	return nil
}

// acquire returns a series, which stays open until release.
func (f *Formatted) acquire(ctx context.Context, series numfmt.Series) (*openSeries, error) {
	if s, err := f.use(series, nil); s != nil || err != nil {
		return s, err
	}
	// The store is read outside the lock, so that one series never waits for another.
	opened, err := Open(ctx, f.store, f.name+":"+series.Key(), f.cfg)
	if err != nil {
		return nil, err
	}
	s, err := f.use(series, opened)
	if err != nil || s.Counter != opened {
		_ = opened.Close()
	}
	return s, err
}

// use counts a call on a series. If that is not open, it takes opened for it, or without one returns nil.
func (f *Formatted) use(series numfmt.Series, opened *Counter) (*openSeries, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.open[series]
	switch {
	case f.open == nil:
		return nil, fmt.Errorf("counter %q: %w", f.name, firn.ErrClosed)
	case s == nil && opened == nil:
		return nil, nil
	case s == nil:
		s = &openSeries{Counter: opened, series: series}
		f.open[series] = s
	case s.calls == 0:
		f.idle.Remove(s.place)
	}
	s.calls++
	return s, nil
}

func (f *Formatted) release(s *openSeries) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.calls--
	if s.calls > 0 || f.open == nil {
		return
	}
	s.place = f.idle.PushBack(s)
	if f.idle.Len() > f.maxIdle {
		oldest := f.idle.Remove(f.idle.Front()).(*openSeries)
		delete(f.open, oldest.series)
		_ = oldest.Close()
	}
}

// Close abandons the numbers in hand. Later calls fail with [firn.ErrClosed]. The store stays open.
func (f *Formatted) Close() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.open {
		_ = s.Close()
	}
	f.open = nil
	f.idle.Init()
	return nil
}
