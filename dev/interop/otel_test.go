package interop

import (
	"testing"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"

	"github.com/firnid/firn"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

func TestOneTraceRunsFromTheCallerToTheServer(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	opts := []otelgrpc.Option{otelgrpc.WithTracerProvider(provider), otelgrpc.WithPropagators(propagation.TraceContext{})}
	s := idserver.StartReady(t, memstore.New(), server.Config{GRPCOptions: []grpc.ServerOption{grpc.StatsHandler(otelgrpc.NewServerHandler(opts...))}})
	ids, err := client.NewWithOptions([]string{s.GRPC}, client.Config{Timeout: time.Minute}, grpc.WithStatsHandler(otelgrpc.NewClientHandler(opts...)))
	if err != nil {
		t.Fatal(err)
	}
	defer ids.Close()

	ctx, caller := provider.Tracer("test").Start(t.Context(), "checkout")
	defer caller.End()
	if err := ids.Fill(ctx, make([]firn.ID, 3)); err != nil {
		t.Fatal(err)
	}
	parent := caller.SpanContext()
	for _, kind := range []trace.SpanKind{trace.SpanKindClient, trace.SpanKindServer} {
		idserver.Eventually(t, "the trace has a "+kind.String()+" span", func() bool {
			for _, span := range spans.Ended() {
				if span.Name() == "firn.v1.IDService/Issue" && span.SpanKind() == kind && span.Parent().SpanID() == parent.SpanID() {
					parent = span.SpanContext()
					return true
				}
			}
			return false
		})
	}
}
