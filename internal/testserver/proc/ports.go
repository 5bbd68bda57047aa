package proc

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

var given sync.Map

// FreePort returns an unused loopback port. It lies below the range that the
// kernel gives to outgoing connections, so it stays free while its server restarts.
func FreePort() (int, error) {
	for range 1000 {
		port := 10000 + rand.IntN(22000)
		if _, taken := given.LoadOrStore(port, true); taken {
			continue
		}
		if l, err := net.Listen("tcp", Addr(port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, errors.New("no free loopback port")
}

// FreeAddr is FreePort as host:port.
func FreeAddr() (string, error) {
	port, err := FreePort()
	return Addr(port), err
}

// Addr returns the loopback address of a port.
func Addr(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
