package sim

// checkLeavesReserve checks that a batch has not taken IDs from near the end of a coaster's window.
// It judges only the plain case, in which that window is all of the reserve and is many ticks long.
func (o *oracle) checkLeavesReserve(p *process, batch []int64) {
	n, era := p.node, o.eras[0]
	coasts := n.maxCoast > 0 && !n.policy.Borrow
	oneWindow := len(p.snapshots.tokens) == 1 && len(o.eras) == 1 && len(era.Reservations) == 0
	if len(batch) == 1 || !coasts || !oneWindow || era.Layout.TickMillis > 4 {
		return
	}
	tick, worker, _, _ := era.Layout.Split(batch[len(batch)-1])
	for _, win := range o.windows[worker] {
		// A lossy run keeps a process's earlier window apart from the one that the IDs are in.
		left := win.ceiling.Sub(era.Layout.Finish(tick))
		if win.owner == p && left >= 0 && left < n.ttl/16 {
			o.world.fail(Greedy, "%s was given %d IDs from the end of worker %d's window", p.name, len(batch), worker)
		}
	}
}
