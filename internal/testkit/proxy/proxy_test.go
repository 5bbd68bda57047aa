package proxy

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// ends returns the two ends of one proxied connection.
func ends(t *testing.T) (p *Proxy, client, server net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	p = New(t, listener.Addr().String())
	if client, err = net.Dial("tcp", p.Addr()); err == nil {
		server, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(client.Close(), server.Close()) })
	return p, client, server
}

func pass(from, to net.Conn, limit time.Duration) error {
	_, _ = from.Write([]byte{1})
	_ = to.SetReadDeadline(time.Now().Add(limit))
	_, err := to.Read(make([]byte, 1))
	return err
}

func TestLostReplyTearsTheConnection(t *testing.T) {
	p, client, server := ends(t)
	lost := make(chan struct{})
	p.DropRepliesWhen(func() bool { close(lost); return true })
	if err := pass(server, client, 50*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a dropped reply: %v", err)
	}
	if err := pass(client, server, time.Minute); err != nil {
		t.Errorf("a request: %v", err)
	}
	<-lost
	p.Heal()
	if err := pass(server, client, time.Minute); !errors.Is(err, io.EOF) {
		t.Errorf("after healing: %v, want EOF", err)
	}
}

func TestDelayAndCut(t *testing.T) {
	const delay = 50 * time.Millisecond
	p, client, server := ends(t)
	p.DelayReplies(delay)
	start := time.Now()
	if err := pass(server, client, time.Minute); err != nil || time.Since(start) < delay {
		t.Errorf("a delayed reply: %v after %v", err, time.Since(start))
	}
	p.Cut()
	if err := pass(server, client, time.Minute); !errors.Is(err, io.EOF) {
		t.Errorf("after a cut: %v, want EOF", err)
	}
}

func TestRetarget(t *testing.T) {
	p, client, server := ends(t)
	other, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	p.Retarget(other.Addr().String())
	later, err := net.Dial("tcp", p.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer later.Close()
	_ = other.(*net.TCPListener).SetDeadline(time.Now().Add(time.Minute))
	moved, err := other.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer moved.Close()
	if err := errors.Join(pass(later, moved, time.Minute), pass(client, server, time.Minute)); err != nil {
		t.Error(err)
	}
}
