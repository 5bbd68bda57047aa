package httpapi

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/report"
)

func (h *Handler) serveIDs(x *exchange) *errcode.Error {
	args, refusal := x.query("count", "kind")
	if refusal != nil {
		return refusal
	}
	var o service.Order
	if args[1].given {
		if o.Kind, refusal = service.ParseKind(args[1].text); refusal != nil {
			return refusal
		}
	}
	return h.serveOrder(x, o, args[0])
}

func (h *Handler) serveCounterIDs(x *exchange) *errcode.Error {
	args, refusal := x.query("count")
	if refusal != nil {
		return refusal
	}
	return h.serveOrder(x, service.Order{Kind: service.Counter, Counter: x.segment, Buffered: x.buffered()}, args[0])
}

func (h *Handler) serveOrder(x *exchange, o service.Order, count argument) (refusal *errcode.Error) {
	if o.Count, refusal = count.number("count", 1, h.svc.MaxCount()); refusal != nil {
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
		b.Text, contentType = append(b.AppendText(b.Text, "\n"), '\n'), typeText
	} else {
		b.Text = endObject(append(b.AppendText(append(b.Text, `{"ids":["`...), `","`), `"]`...), b.Origin)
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
			o.Counter = x.segment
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
	size, refusal := args[0].number("size", 0, h.svc.MaxBlock())
	if refusal != nil {
		return refusal
	}
	block, from, refusal := h.svc.LeaseBlock(x.r.Context(), x.call, service.BlockOrder{Counter: x.segment, Size: size, Buffered: x.buffered()})
	if refusal != nil {
		return refusal
	}
	x.setOrigin(from)
	writeReply(x.w, typeJSON, endObject(fmt.Appendf(nil, `{"first":"%d","last":"%d"`, block.First, block.Last), from))
	return nil
}

func (h *Handler) serveDecode(x *exchange) *errcode.Error {
	if _, refusal := x.query(); refusal != nil {
		return refusal
	}
	result, refusal := h.svc.Decode(x.r.Context(), x.call, x.segment)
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
	status, refusal := h.svc.Status(x.r.Context(), x.call)
	if refusal != nil {
		return refusal
	}
	writeJSON(x.w, layoutJSON{
		Layout:    report.NewLayout(status.Layout),
		Namespace: status.Namespace, Identity: status.Identity, Floor: status.Floor, Eras: describeEras(status.Eras),
	})
	return nil
}

func (h *Handler) serveEncodePublic(x *exchange) *errcode.Error {
	args, refusal := x.query("prefix")
	if refusal != nil {
		return refusal
	}
	id, err := decode.ParseInt64([]byte(x.segment))
	if err != nil {
		return errcode.New(errcode.BadID, "%v", err)
	}
	text, refusal := h.svc.EncodePublic(x.r.Context(), x.call, args[0].text, id)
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
	id, refusal := h.svc.DecodePublic(x.r.Context(), x.call, args[0].text, x.segment)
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
