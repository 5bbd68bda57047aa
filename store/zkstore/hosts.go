package zkstore

import "time"

// hosts is a [zk.HostProvider] that leaves names to each dial. The client's own
// resolves them once, so it fails while DNS is down and misses a server's move.
// The client calls it from one goroutine.
type hosts struct {
	addrs       []string
	next, tried int
	connectedAt time.Time
}

func (h *hosts) Init(addrs []string) error {
	h.addrs = addrs
	return nil
}

func (h *hosts) Len() int { return len(h.addrs) }

// Next asks for a pause once every server has been tried.
func (h *hosts) Next() (addr string, pause bool) {
	if pause = h.tried >= len(h.addrs); pause {
		h.tried = 0
	}
	h.tried++
	h.next = (h.next + 1) % len(h.addrs)
	return h.addrs[h.next], pause
}

// Connected earns a round without a pause, unless connections keep breaking.
func (h *hosts) Connected() {
	if time.Since(h.connectedAt) > time.Second {
		h.tried = 0
	}
	h.connectedAt = time.Now()
}
