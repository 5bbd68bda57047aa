package sim

import (
	"slices"

	"github.com/firnid/firn/internal/core/admin"
)

// oversleep has a node sleep while a witness is added and a namesake takes its worker. Then its
// store goes back, so that the node wakes to its own record, and to settings that it has not seen.
func (w *world) oversleep(sleeper *node) {
	if !w.oracle.created() {
		return
	}
	namesake := w.nodes[(slices.Index(w.nodes, sleeper)+1)%len(w.nodes)]
	w.operate(func(p *process, t admin.Target) {
		members := w.oracle.members(w.oracle.settings)
		side := members[0]
		if len(members) == 2 {
			p.drop(t, side, members[1])
			p.sleep(w.ttl / 2) // The sleeper renews, and learns of the drop.
		}
		sleeper.pause(3 * w.ttl)
		p.require(t)
		backup := len(w.stores[side].log)

		p.sleep(sleeper.ttl)
		namesake.hint = sleeper.hint
		namesake.stop()
		p.sleep(w.ttl / 2)
		namesake.downUntil = w.now + w.upTo(w.ttl)
		namesake.stop()
		p.sleep(w.ttl / 20)

		if s := w.stores[side]; w.oracle.mayLose(side) && backup <= len(s.log) {
			w.logf("fault", "store%d goes back to before the namesake", side)
			w.stores[side] = s.at(backup)
			w.noteLoss(side)
		}
		sleeper.wake()
	})
}
