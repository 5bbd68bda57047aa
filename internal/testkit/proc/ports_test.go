package proc

import (
	"net"
	"runtime"
	"testing"
)

func TestPortIsGivenOnce(t *testing.T) {
	port, err := FreePort()
	if err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	// Only the kernel refuses, so another process would fare the same.
	if reserve(port) {
		t.Errorf("port %d was given again while no server was on it", port)
	}
	server, err := net.Listen("tcp", Addr(port))
	if err != nil {
		t.Fatalf("the reservation keeps the server out: %v", err)
	}
	server.Close()
}
