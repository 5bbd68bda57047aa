package httpapi

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/conns"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/report"
)

// counterCall is one of the service's operations on a named counter.
type counterCall func(ctx context.Context, call service.Call, name string) (counter.Info, *errcode.Error)

// serveCounter answers a route that has no parameter of its own.
func serveCounter(do counterCall) func(*exchange) *errcode.Error {
	return func(x *exchange) *errcode.Error {
		if _, refusal := x.query(); refusal != nil {
			return refusal
		}
		return x.sendCounter(do(x.r.Context(), x.call, x.r.PathValue("name")))
	}
}

func (h *Handler) serveCreate(x *exchange) *errcode.Error {
	args, refusal := x.query("start", "strict", "max_keys", "format", "zone", "fiscal_start", "trust_store")
	if refusal != nil {
		return refusal
	}
	def := counter.Definition{Start: 1}
	if args.has("start") {
		def.Start, refusal = args.id("start")
		if refusal != nil {
			return refusal
		}
	}
	def.Strict, refusal = args.flag("strict")
	if refusal != nil {
		return refusal
	}
	def.TrustStore, refusal = args.flag("trust_store")
	if refusal != nil {
		return refusal
	}
	def.MaxKeys, refusal = args.count("max_keys", 0, block.MostKeys)
	if refusal != nil {
		return refusal
	}
	month, refusal := args.count("fiscal_start", 0, 12)
	if refusal != nil {
		return refusal
	}
	def.Format = counter.Format{Pattern: args["format"], Zone: args["zone"], FiscalStart: time.Month(month)}
	return x.sendCounter(h.svc.CreateCounter(x.r.Context(), x.call, x.r.PathValue("name"), def))
}

func (h *Handler) serveRaise(x *exchange) *errcode.Error {
	args, refusal := x.query("next")
	if refusal != nil {
		return refusal
	}
	next, refusal := args.id("next")
	if refusal != nil {
		return refusal
	}
	return x.sendCounter(h.svc.RaiseCounter(x.r.Context(), x.call, x.r.PathValue("name"), next))
}

func (h *Handler) serveKeyLimit(x *exchange) *errcode.Error {
	args, refusal := x.query("max_keys")
	if refusal != nil {
		return refusal
	}
	maxKeys, refusal := service.ParseCount("max_keys", args["max_keys"], block.MostKeys)
	if refusal != nil {
		return refusal
	}
	return x.sendCounter(h.svc.RaiseKeyLimit(x.r.Context(), x.call, x.r.PathValue("name"), maxKeys))
}

func (x *exchange) sendCounter(info counter.Info, refusal *errcode.Error) *errcode.Error {
	if refusal == nil {
		writeJSON(x.w, report.NewCounter(info))
	}
	return refusal
}

func (h *Handler) serveCounters(x *exchange) *errcode.Error {
	args, refusal := x.query("after")
	if refusal != nil {
		return refusal
	}
	page, next, refusal := h.svc.Counters(x.r.Context(), x.call, args["after"])
	if refusal != nil {
		return refusal
	}
	return h.sendLarge(x, len(page), func() {
		writeJSON(x.w, struct {
			Counters  []report.Counter `json:"counters"`
			NextAfter string           `json:"next_after,omitempty"`
		}{report.Counters(page), next})
	})
}

func (h *Handler) serveWorkers(x *exchange) *errcode.Error {
	if _, refusal := x.query(); refusal != nil {
		return refusal
	}
	ns, refusal := h.svc.Namespace(x.r.Context(), x.call)
	if refusal != nil {
		return refusal
	}
	return h.sendLarge(x, len(ns.Workers), func() {
		writeJSON(x.w, struct {
			Workers      []report.Worker      `json:"workers"`
			Reservations []report.Reservation `json:"reservations"`
		}{report.Workers(ns, time.Now()), report.Reservations(ns.Reservations)})
	})
}

// sendLarge calls write once there is room for a reply of so many rows.
func (h *Handler) sendLarge(x *exchange, rows int, write func()) *errcode.Error {
	hold, refusal := h.policy.Hold(x.r.Context(), x.conn, conns.ListBytes(rows))
	if refusal != nil {
		return refusal
	}
	defer hold.Release()
	h.sending(x, hold)
	write()
	return nil
}

// writeJSON is for objects none of whose fields can fail to marshal.
func writeJSON[T any](w http.ResponseWriter, object T) {
	body, _ := json.Marshal(object)
	writeReply(w, typeJSON, append(body, '\n'))
}
