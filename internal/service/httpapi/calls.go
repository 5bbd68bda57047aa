package httpapi

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/report"
)

func (h *Handler) serveIDs(x *exchange) *errcode.Error {
	// Most queries are only a count. To parse one would take longer than to make its IDs.
	count, onlyCount := strings.CutPrefix(x.r.URL.RawQuery, "count=")
	if onlyCount && strings.TrimLeft(count, "0123456789") == "" {
		return h.serveOrder(x, service.Order{}, arguments{"count": count})
	}
	args, refusal := x.query("count", "kind")
	if refusal != nil {
		return refusal
	}
	var o service.Order
	if args.has("kind") {
		o.Kind, refusal = service.ParseKind(args["kind"])
		if refusal != nil {
			return refusal
		}
	}
	return h.serveOrder(x, o, args)
}

func (h *Handler) serveCounterIDs(x *exchange) *errcode.Error {
	args, refusal := x.query("count")
	if refusal != nil {
		return refusal
	}
	o := service.Order{Kind: service.Counter, Counter: x.r.PathValue("name"), Buffered: x.buffered()}
	return h.serveOrder(x, o, args)
}

func (h *Handler) serveOrder(x *exchange, o service.Order, args arguments) (refusal *errcode.Error) {
	o.Count, refusal = args.count("count", 1, h.svc.MaxCount())
	if refusal != nil {
		return refusal
	}
	room := h.policy.Hold
	if x.r.ProtoMajor == 1 {
		room = h.policy.HoldLone
	}
	hold, refusal := room(x.r.Context(), x.conn, o.TextBytes())
	if refusal != nil {
		return refusal
	}
	defer hold.Release()
	b, refusal := h.svc.Issue(x.r.Context(), x.call, o)
	if refusal != nil {
		return refusal
	}
	defer b.Release()
	x.setOrigin(b.Origin)
	contentType := typeJSON
	if prefersText(x.r.Header["Accept"]) {
		contentType = typeText
		b.Text = b.AppendText(b.Text, "\n")
		b.Text = append(b.Text, '\n')
	} else {
		b.Text = append(b.Text, `{"ids":["`...)
		b.Text = b.AppendText(b.Text, `","`)
		b.Text = append(b.Text, `"]`...)
		b.Text = endObject(b.Text, b.Origin)
	}
	h.sending(x, hold)
	writeReply(x.w, contentType, b.Text)
	return nil
}

func (x *exchange) setOrigin(from service.Origin) {
	if from.Identity != "" {
		x.w.Header()["Firn-Namespace-Identity"] = []string{from.Identity}
	}
	if from.Coasting {
		x.w.Header().Set("Firn-Coasting", "true")
	}
	if from.Strict {
		x.w.Header().Set("Firn-Strict", "true")
	}
}

func endObject(body []byte, from service.Origin) []byte {
	if from.Coasting {
		body = append(body, `,"coasting":true`...)
	}
	return append(body, "}\n"...)
}

// serveLeaf answers as Leaf does: one number, with no line end. Leaf ignores
// the key of a Snowflake ID, and any parameter.
func (h *Handler) serveLeaf(kind service.Kind) func(*exchange) *errcode.Error {
	return func(x *exchange) *errcode.Error {
		o := service.Order{Kind: kind, Count: 1}
		if kind == service.Counter {
			o.Counter = x.r.PathValue("name")
		}
		x.call.Namespace = x.r.URL.Query().Get("namespace")
		b, refusal := h.svc.Issue(x.r.Context(), x.call, o)
		if refusal != nil {
			return refusal
		}
		defer b.Release()
		x.setOrigin(b.Origin)
		b.Text = b.AppendText(b.Text, "")
		writeReply(x.w, typeText, b.Text)
		return nil
	}
}

func (h *Handler) serveBlock(x *exchange) *errcode.Error {
	args, refusal := x.query("size")
	if refusal != nil {
		return refusal
	}
	size, refusal := args.count("size", 0, h.svc.MaxBlock())
	if refusal != nil {
		return refusal
	}
	order := service.BlockOrder{Counter: x.r.PathValue("name"), Size: size, Buffered: x.buffered()}
	block, refusal := h.svc.LeaseBlock(x.r.Context(), x.call, order)
	if refusal != nil {
		return refusal
	}
	x.setOrigin(block.Origin)
	body := fmt.Appendf(nil, `{"first":"%d","last":"%d"`, block.First, block.Last)
	writeReply(x.w, typeJSON, endObject(body, block.Origin))
	return nil
}

func (h *Handler) serveDecode(x *exchange) *errcode.Error {
	if _, refusal := x.query(); refusal != nil {
		return refusal
	}
	result, refusal := h.svc.Decode(x.r.Context(), x.call, x.r.PathValue("id"))
	if refusal != nil {
		return refusal
	}
	writeReply(x.w, typeJSON, append(result.AppendJSON(nil), '\n'))
	return nil
}

// layoutJSON is the object of `firn layout show --json`, with the eras that clients read.
type layoutJSON struct {
	report.Layout
	Namespace string    `json:"namespace"`
	Identity  string    `json:"identity"`
	Floor     firn.ID   `json:"floor,omitempty"`
	Eras      []eraJSON `json:"eras"`
}

// eraJSON has the spec, not the preset's name, so that a client needs no table of presets.
type eraJSON struct {
	Floor  firn.ID `json:"floor"`
	Layout string  `json:"layout"`
	Start  string  `json:"start"`
}

func describeEras(eras firn.Eras) (all []eraJSON) {
	for _, era := range eras {
		if era.Start.IsZero() {
			era.Start = era.Layout.Epoch()
		}
		all = append(all, eraJSON{era.Floor, era.Layout.String(), report.Time(era.Start)})
	}
	return all
}

func (h *Handler) serveLayout(x *exchange) *errcode.Error {
	if _, refusal := x.query(); refusal != nil {
		return refusal
	}
	layouts, refusal := h.svc.Layouts(x.r.Context(), x.call)
	if refusal != nil {
		return refusal
	}
	writeJSON(x.w, layoutJSON{
		Layout:    report.NewLayout(layouts.Layout),
		Namespace: layouts.Namespace, Identity: layouts.Identity, Floor: layouts.Floor,
		Eras: describeEras(layouts.Eras),
	})
	return nil
}

func (h *Handler) serveEncodePublic(x *exchange) *errcode.Error {
	args, refusal := x.query("prefix")
	if refusal != nil {
		return refusal
	}
	id, err := decode.ParseInt64([]byte(x.r.PathValue("id")))
	if err != nil {
		return errcode.New(errcode.BadID, "%v", err)
	}
	text, refusal := h.svc.EncodePublic(x.r.Context(), x.call, args["prefix"], id)
	if refusal != nil {
		return refusal
	}
	writeReply(x.w, typeJSON, fmt.Appendf(nil, `{"public_id":%q}`+"\n", text))
	return nil
}

func (h *Handler) serveDecodePublic(x *exchange) *errcode.Error {
	args, refusal := x.query("prefix")
	if refusal != nil {
		return refusal
	}
	id, refusal := h.svc.DecodePublic(x.r.Context(), x.call, args["prefix"], x.r.PathValue("id"))
	if refusal != nil {
		return refusal
	}
	writeReply(x.w, typeJSON, fmt.Appendf(nil, `{"id":"%d"}`+"\n", int64(id)))
	return nil
}

// lengthKnownUpTo is the size of body whose length net/http works out itself.
const lengthKnownUpTo = 2048

// writeReply always states the length, so that a caller can tell a reply that
// was cut off. Half an ID is another ID.
func writeReply(w http.ResponseWriter, contentType []string, body []byte) {
	h := w.Header()
	h["Content-Type"] = contentType
	if len(body) > lengthKnownUpTo {
		h["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	_, _ = w.Write(body) // the caller has gone
}
