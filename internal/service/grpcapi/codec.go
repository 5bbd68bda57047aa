package grpcapi

import (
	"context"
	"sync"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// codec tells when a reply has left the server. gRPC queues a reply and returns
// at once; the only sign that it is through is that its buffer is given back.
type codec struct {
	encoding.CodecV2
	watched sync.Map // func() by message
}

func newCodec() *codec { return &codec{CodecV2: encoding.GetCodecV2(protocodec.Name)} }

// watch has sent called when reply has been written or dropped, or when ctx
// ends before gRPC has taken it. stop ends the watch of ctx.
func (c *codec) watch(ctx context.Context, reply proto.Message, sent func()) (stop func() bool) {
	c.watched.Store(reply, sent)
	return context.AfterFunc(ctx, func() {
		if c.forget(reply) {
			sent()
		}
	})
}

// forget reports whether reply was still waiting to be taken.
func (c *codec) forget(reply proto.Message) bool {
	_, ok := c.watched.LoadAndDelete(reply)
	return ok
}

func (c *codec) Marshal(v any) (mem.BufferSlice, error) {
	reply, ok := v.(proto.Message)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	sent, ok := c.watched.LoadAndDelete(reply)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	// gRPC's own pool would round 80 kB up to a megabyte. It gives back only
	// buffers above a threshold.
	size := proto.Size(reply)
	room := max(size, 1)
	for mem.IsBelowBufferPoolingThreshold(room) {
		room *= 2
	}
	data, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(make([]byte, 0, room), reply)
	if err != nil {
		sent.(func())()
		return nil, err
	}
	return mem.BufferSlice{mem.NewBuffer(&data, onReturn(sent.(func())))}, nil
}

// onReturn is the pool of one buffer.
type onReturn func()

func (onReturn) Get(length int) *[]byte { return new(make([]byte, length)) }
func (f onReturn) Put(*[]byte)          { f() }
