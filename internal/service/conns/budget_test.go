package conns

import (
	"log/slog"
	"net"
	"slices"
	"testing"
	"time"
)

func TestUnreadRepliesMakeWayForWaitingOnes(t *testing.T) {
	p := NewPolicy(slog.New(slog.DiscardHandler))
	p.Stall = time.Hour
	hold := func(bytes int) (*Conn, *Hold) {
		raw, _ := net.Pipe()
		conn := p.newConn(raw, func() {})
		t.Cleanup(func() { conn.Close() })
		h, refusal := p.Hold(t.Context(), conn, bytes)
		if refusal != nil {
			t.Fatal(refusal)
		}
		return conn, h
	}
	var unread []*Conn
	for range serverBytes[large] >> 20 {
		conn, h := hold(1 << 20)
		h.Sending()
		unread = append(unread, conn)
	}
	cutOff := func() bool { return slices.ContainsFunc(unread, func(c *Conn) bool { return c.life.Err() != nil }) }
	if hold(smallBytes); cutOff() {
		t.Error("a small reply had to wait for large ones")
	}
	if hold(1 << 20); !cutOff() {
		t.Error("the server went over its budget")
	}
}
