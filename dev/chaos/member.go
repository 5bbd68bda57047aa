package main

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/proxy"
)

// memberSpec is one member of etcd. It listens for its peers on Peer, and they reach it through Gate.
type memberSpec struct {
	Name, Dir, Addr, Peer, Gate, Cluster string
}

func (m *memberSpec) run(ctx context.Context) error {
	at := func(addr string) []url.URL { return []url.URL{{Scheme: "http", Host: addr}} }
	config := embed.NewConfig()
	config.Name, config.Dir, config.InitialCluster = m.Name, m.Dir, m.Cluster
	config.ListenClientUrls, config.AdvertiseClientUrls = at(m.Addr), at(m.Addr)
	config.ListenPeerUrls, config.AdvertisePeerUrls = at(m.Peer), at(m.Gate)
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.EnableGRPCGateway = false
	e, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	defer e.Close()
	select {
	case <-ctx.Done():
		return nil
	case err := <-e.Err():
		return err
	}
}

type member struct {
	memberSpec
	process *proc.Process
	admin   *clientv3.Client
	// from has a proxy for the connections of each peer, by that peer's URL.
	from map[string]*proxy.Proxy
}

func (m *member) peerURL() string { return "http://" + m.Gate }

func (m *member) start() {
	m.process = must(proc.Start(childSpec{Member: &m.memberSpec}.command(), m.Dir+".log"))
}

func (m *member) kill() {
	if m.process != nil {
		m.process.Kill()
	}
}

// openGate sorts the peers' requests by sender. A member has one address for
// all of them, so only the header that names the sender lets one pair be cut.
func (m *member) openGate(r *rig, members []*member) {
	m.from = map[string]*proxy.Proxy{}
	for _, peer := range members {
		p := must(proxy.Start(m.Peer))
		r.onClose(p.Close)
		m.from[peer.peerURL()] = p
	}
	gate := &http.Server{Handler: &httputil.ReverseProxy{
		Transport: &http.Transport{}, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(req *httputil.ProxyRequest) {
			req.Out.URL.Scheme, req.Out.URL.Host = "http", m.Peer
			if p := m.from[req.In.Header.Get("X-PeerURLs")]; p != nil {
				req.Out.URL.Host = p.Addr()
			}
		},
	}}
	listener := must(net.Listen("tcp", m.Gate))
	go func() { _ = gate.Serve(listener) }()
	r.onClose(func() { _ = gate.Close() })
}

// sever drops all that passes between m and its peers. Clients still reach each of them.
func (m *member) sever(peers ...*member) heal {
	each := func(change func(*proxy.Proxy)) {
		for _, peer := range peers {
			change(m.from[peer.peerURL()])
			change(peer.from[m.peerURL()])
		}
	}
	each((*proxy.Proxy).Partition)
	return func() { each((*proxy.Proxy).Heal) }
}
