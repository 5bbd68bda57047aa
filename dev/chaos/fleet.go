package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/proxy"
)

// There are two more processes than workers, so some process is always
// waiting to take a worker the moment its lease ends.
const (
	servers   = 4
	libraries = 4
	workers   = servers + libraries - 2
	ttl       = etcd.MinTTL
)

// fleet is the processes and their clients.
type fleet struct {
	dir    string
	nodes  []*node
	watch  watch
	tally  tally
	client *client.Client

	stopCalling context.CancelFunc
	calling     sync.WaitGroup
}

// start may fail part of the way; stop undoes what it did.
func (f *fleet) start(o options, db database, l *ledger) error {
	ctx, cancel := context.WithCancel(context.Background())
	f.stopCalling = cancel
	var addrs []string
	for i := range libraries + servers {
		spec := nodeSpec{Name: fmt.Sprintf("library-%d", i+1), Rate: o.rate, Plant: o.plant && i == 0}
		// No two clocks agree, so any handover may be to one that is behind.
		spec.Offset = -time.Duration(i%libraries*2+i/libraries) * 200 * time.Millisecond
		if i%2 == 1 {
			spec.Policy = firn.Borrow
		}
		if i >= libraries {
			var httpErr, grpcErr error
			spec.Name = fmt.Sprintf("server-%d", i+1-libraries)
			spec.HTTP, httpErr = proc.FreeAddr()
			spec.GRPC, grpcErr = proc.FreeAddr()
			if err := errors.Join(httpErr, grpcErr); err != nil {
				return err
			}
			addrs = append(addrs, spec.GRPC)
		}
		n, err := f.add(spec, db, l)
		if err != nil {
			return err
		}
		if spec.HTTP != "" {
			f.calling.Go(func() { n.poll(ctx, spec.HTTP) })
		}
		if i > 0 {
			continue
		}
		// The first process gets a worker for certain, since it may hold the plant.
		err = await(ctx, func(context.Context) error {
			if l.received.Load() == 0 {
				return errors.Join(errors.New("the first process issues no ID"), n.checkAlive())
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if _, err := f.awaitWorkers(time.Time{}); err != nil {
		return err
	}
	var err error
	if f.client, err = client.New(addrs, client.Config{}); err != nil {
		return err
	}
	batches, singles := l.source("the batch client"), l.source("the buffered client")
	f.calling.Go(func() { f.tally.drive(ctx, batches, batchOf(f.client, 1000)) })
	f.calling.Go(func() { f.tally.drive(ctx, singles, oneOf(f.client)) })
	return nil
}

func (f *fleet) add(spec nodeSpec, db database, l *ledger) (*node, error) {
	n := &node{fleet: f, spec: spec, skew: spec.Offset, record: l.source(spec.Name)}
	f.nodes = append(f.nodes, n)
	var through []string
	for _, addr := range db.addrs() {
		p, err := proxy.Start(addr)
		if err != nil {
			return nil, err
		}
		n.proxies, through = append(n.proxies, p), append(through, p.Addr())
	}
	n.spec.Store = db.url(through)
	return n, n.start()
}

// awaitWorkers waits until every worker has issued since a time, and returns their nodes.
func (f *fleet) awaitWorkers(since time.Time) (holders []*node, err error) {
	var dead error
	err = await(context.Background(), func(context.Context) (err error) {
		for _, n := range f.nodes {
			if dead = n.checkAlive(); dead != nil {
				return nil
			}
		}
		holders, err = f.watch.issuingSince(since)
		return err
	})
	return holders, errors.Join(dead, err)
}

func (f *fleet) awaitClients(since time.Time) error {
	return await(context.Background(), func(context.Context) error {
		if !f.tally.servedSince(since) {
			return errors.New("no client call succeeds")
		}
		return nil
	})
}

func (f *fleet) stop() {
	f.stopCalling()
	f.calling.Wait()
	if f.client != nil {
		_ = f.client.Close()
	}
	var all sync.WaitGroup
	for _, n := range f.nodes {
		all.Go(func() {
			n.end(false)
			n.network((*proxy.Proxy).Close)
		})
	}
	all.Wait()
}
