package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/proxy"
)

// node is a server or a library process, across its restarts.
type node struct {
	fleet *fleet
	spec  nodeSpec
	// proxies carry all its traffic to the store, one for each member.
	proxies []*proxy.Proxy
	record  func(idRun)
	// skew is its clock's offset when no fault is on it.
	skew time.Duration

	process *proc.Process
	clock   *os.File // its standard input
	reading sync.WaitGroup
}

func (n *node) start() error {
	cmd, err := childSpec{Node: &n.spec}.command()
	if err != nil {
		return err
	}
	n.spec.Plant = false
	stdin, clock, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	ids, stdout, err := os.Pipe()
	if err != nil {
		_ = clock.Close()
		return err
	}
	defer stdout.Close()
	cmd.Stdin, n.clock = stdin, clock
	if n.spec.HTTP == "" {
		cmd.Stdout = stdout
	}
	n.reading.Go(func() { n.read(ids) })
	n.process, err = proc.Start(cmd, filepath.Join(n.fleet.dir, n.spec.Name+".log"))
	return err
}

// read takes the IDs of one life of a library process, which has one generator.
func (n *node) read(ids *os.File) {
	defer ids.Close()
	var last firn.ID
	for in := bufio.NewReader(ids); ; {
		var b [runLen]byte
		if _, err := io.ReadFull(in, b[:]); err != nil {
			return
		}
		r := parseRun(b)
		if r.first <= last {
			n.fleet.watch.fell()
		}
		last = r.last()
		n.issued(r, time.Now())
	}
}

func (n *node) issued(r idRun, at time.Time) {
	n.fleet.watch.saw(n, r.first, at)
	n.record(r)
}

// end waits for the last ID that the process wrote.
func (n *node) end(crash bool) {
	switch {
	case n.process == nil:
	case crash:
		n.process.Kill()
	default:
		n.process.Stop(syscall.SIGTERM)
	}
	n.process = nil
	_ = n.clock.Close()
	n.reading.Wait()
}

func (n *node) checkAlive() error {
	select {
	case <-n.process.Done():
		return errors.Join(fmt.Errorf("%s ended by itself:\n%s", n.spec.Name, n.process.LogTail()), n.process.Wait())
	default:
		return nil
	}
}

func (n *node) setClock(step time.Duration) error {
	n.spec.Offset = n.skew + step
	_, err := fmt.Fprintln(n.clock, int64(n.spec.Offset))
	return err
}

func (n *node) network(change func(*proxy.Proxy)) {
	for _, p := range n.proxies {
		change(p)
	}
}
