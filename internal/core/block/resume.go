package block

import (
	"errors"

	"github.com/firnid/firn/internal/core/host"
)

var errResumed = errors.New("the process was resumed during the lease, so another copy of it may have the same block")

// wasResumed reports whether another copy of this process may have the blocks in hand.
func (d *Dispenser) wasResumed() bool { return d.cfg.Host.Resumes() != d.resumes.Load() }

// dropIfResumed abandons the blocks in hand after a resume. It needs the lock.
func (d *Dispenser) dropIfResumed() {
	if resumes := d.cfg.Host.Resumes(); resumes != d.resumes.Load() {
		// In this order, whoever sees the new count finds the old block used up.
		d.drop()
		d.resumes.Store(resumes)
	}
}

// forgetIfResumed gives up the blocks of writes whose replies were lost. Another
// copy of this process may have had those replies, and used the blocks.
func (m *memory) forgetIfResumed(h host.Host) {
	if resumes := h.Resumes(); resumes != m.resumes {
		m.resumes, m.unused = resumes, nil
	}
}
