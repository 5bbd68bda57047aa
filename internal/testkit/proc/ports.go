package proc

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// reservations keeps the sockets of [reserve] from the garbage collector.
var reservations sync.Map

// FreePort returns an unused loopback port, which stays free while its server
// restarts: it lies below the range that the kernel gives to outgoing
// connections, and no other test is given it while this process lives.
func FreePort() (int, error) {
	for range 1000 {
		if port := 10000 + rand.IntN(22000); reserve(port) {
			return port, nil
		}
	}
	return 0, errors.New("no free loopback port")
}

// reserve holds the UDP port of the same number, as a lock that the tests of
// other packages see and that ends with this process.
func reserve(port int) bool {
	lock, err := net.ListenPacket("udp", Addr(port))
	if err != nil {
		return false
	}
	l, err := net.Listen("tcp", Addr(port))
	if err != nil {
		_ = lock.Close()
		return false
	}
	reservations.Store(port, lock)
	return l.Close() == nil
}

// FreeAddr is FreePort as host:port.
func FreeAddr() (string, error) {
	port, err := FreePort()
	return Addr(port), err
}

// Addr returns the loopback address of a port.
func Addr(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
