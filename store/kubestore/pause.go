package kubestore

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/firnid/firn/internal/core/host"
)

const (
	throttledAttempts = 3
	// maxPause is a third of the default TTL, so that no one reply fences a holder.
	maxPause = 10 * time.Second
)

var errThrottled = errors.New("it is busy and asked Firn to wait; deploy/flowschema.yaml gives Firn priority")

// pause holds back all of a client's requests after a reply with Retry-After.
type pause struct{ until atomic.Pointer[time.Time] }

// note reports whether err asks for a pause.
func (p *pause) note(err error) bool {
	seconds, asked := apierrors.SuggestsClientDelay(err)
	if asked {
		p.until.Store(new(time.Now().Add(min(time.Duration(seconds)*time.Second, maxPause))))
	}
	return asked
}

func (p *pause) wait(ctx context.Context) error {
	if until := p.until.Load(); until != nil && time.Now().Before(*until) && !host.Sleep(ctx, time.Until(*until)) {
		return fmt.Errorf("%w: %w", errThrottled, ctx.Err())
	}
	return nil
}
