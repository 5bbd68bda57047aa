package sim

import "github.com/firnid/firn/internal/core/issue"

// A window that covers another process's ID repeats it only if a clock happens to point there.
// Waiting for that would find such a bug in few seeds, so the window itself is the violation.

// usedID is an ID, and who issued it.
type usedID struct {
	id int64
	by *process
}

// checkHeld checks that no window which a process may use covers an ID of another process.
func (o *oracle) checkHeld(p *process, windows []issue.Window) {
	if o.world.story == Lossy {
		return // A holder that the stores forgot keeps its window, and only its fence protects the next.
	}
	for _, win := range windows {
		if p.ledger.checked[win] {
			continue
		}
		p.ledger.checked[win] = true
		for _, used := range o.inOrder {
			if used.by != p && covers(win, used.id) {
				o.world.fail(Overlap, "%s may use worker %d from %d to %d, where %s has issued %d",
					p.name, win.Worker, win.Start, win.Ceiling, used.by.name, used.id)
			}
		}
	}
}

func covers(win issue.Window, id int64) bool {
	l := win.Era.Layout
	tick, worker, _, err := l.Split(id)
	return err == nil && id > win.Era.Floor && worker == win.Worker &&
		l.Start(tick) > win.Start && l.Finish(tick) <= win.Ceiling
}
