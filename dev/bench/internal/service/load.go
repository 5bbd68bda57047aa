package service

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/client"
)

// call makes one call and checks the reply. Its connection closes when the
// context that it was made with ends.
type call func() error

// connect returns the Callers. As their users do, those of gRPC share a
// connection and those of HTTP have one each.
func connect(ctx context.Context, server *child, protocol string, count int) ([]call, error) {
	if protocol == "grpc" {
		c, err := dialGRPC(ctx, server.grpc, count)
		return slices.Repeat([]call{c}, Callers), err
	}
	callers := make([]call, Callers)
	for i := range callers {
		var err error
		if callers[i], err = dialHTTP(ctx, server, count); err != nil {
			return nil, err
		}
	}
	return callers, nil
}

func dialGRPC(ctx context.Context, addr string, count int) (call, error) {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	stub, req := firnv1.NewIDServiceClient(conn), &firnv1.IssueRequest{Count: int32(count)}
	return func() error {
		reply, err := stub.Issue(ctx, req)
		if err == nil && len(reply.Ids) != count {
			return fmt.Errorf("got %d IDs, want %d", len(reply.Ids), count)
		}
		return err
	}, nil
}

// dialHTTP does without http.Client, which costs more than the server and so
// would hide the difference between two servers.
func dialHTTP(ctx context.Context, server *child, count int) (call, error) {
	conn, err := net.Dial("tcp", server.http)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	request := fmt.Appendf(nil, "GET /v1/ids?count=%d HTTP/1.1\r\nHost: %s\r\n", count, server.http)
	if server.token != "" {
		request = fmt.Appendf(request, "Authorization: Bearer %s\r\n", server.token)
	}
	request = append(request, "\r\n"...)
	replies := bufio.NewReader(conn)
	return func() error {
		if _, err := conn.Write(request); err != nil {
			return err
		}
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		n, err := io.Copy(io.Discard, reply.Body)
		if err == nil && (reply.StatusCode != http.StatusOK || n < 15*int64(count)) {
			return fmt.Errorf("got %s with %d bytes for %d IDs", reply.Status, n, count)
		}
		return err
	}, nil
}

// dialLikeAUser uses the Go client for gRPC, whose health watch costs the server memory too.
func dialLikeAUser(ctx context.Context, server *child, protocol string) (call, error) {
	if protocol == "http" {
		return dialHTTP(ctx, server, 100)
	}
	c, err := client.New([]string{server.grpc}, client.Config{Timeout: time.Minute})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { c.Close() })
	return func() error { return c.Fill(ctx, make([]firn.ID, 100)) }, nil
}

// throughput returns the calls a second of all callers together.
func throughput(callers []call, d time.Duration) (float64, error) {
	var group errgroup.Group
	var calls atomic.Int64
	start := time.Now()
	for _, c := range callers {
		group.Go(func() error {
			for first := true; first || time.Since(start) < d; first = false {
				if err := c(); err != nil {
					return err
				}
				calls.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(calls.Load()) / time.Since(start).Seconds(), err
}

// latency calls without a pause for d, and times one call in every timeEvery.
func latency(c call, count, timeEvery int, d time.Duration) (Caller, error) {
	var times []time.Duration
	start := time.Now()
	for end := time.Duration(0); end < d; {
		var before time.Duration
		for i := range timeEvery {
			if i == timeEvery-1 {
				before = time.Since(start)
			}
			if err := c(); err != nil {
				return Caller{}, err
			}
		}
		end = time.Since(start)
		times = append(times, end-before)
	}
	rate := float64(len(times)*timeEvery*count) / time.Since(start).Seconds()
	slices.Sort(times)
	return Caller{rate, times[len(times)/2], times[len(times)*99/100]}, nil
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func medianCaller(rounds []Caller) Caller {
	var rates []float64
	var p50s, p99s []time.Duration
	for _, r := range rounds {
		rates, p50s, p99s = append(rates, r.IDsPerSecond), append(p50s, r.P50), append(p99s, r.P99)
	}
	return Caller{median(rates), median(p50s), median(p99s)}
}
