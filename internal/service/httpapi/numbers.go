package httpapi

import (
	"strings"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/conns"
	"github.com/firnid/firn/internal/service/errcode"
)

func (h *Handler) serveNumbers(x *exchange) *errcode.Error {
	args, refusal := x.query("scope", "date", "count")
	if refusal != nil {
		return refusal
	}
	// An unset variable in a URL must not quietly date a late document today.
	if args.has("date") && args["date"] == "" {
		return errcode.New(errcode.BadRequest, "date is empty; leave it out for today")
	}
	o := service.NumberOrder{
		Counter:  x.r.PathValue("name"),
		Document: counter.Document{Scope: args["scope"], Date: args["date"]},
	}
	o.Count, refusal = args.count("count", 1, h.svc.MaxNumbers())
	if refusal != nil {
		return refusal
	}
	// The room comes first, because a refusal after the numbers were taken would leave a gap.
	hold, refusal := h.policy.Hold(x.r.Context(), x.conn, conns.ListBytes(o.Count))
	if refusal != nil {
		return refusal
	}
	defer hold.Release()
	numbers, refusal := h.svc.IssueNumbers(x.r.Context(), x.call, o)
	if refusal != nil {
		return refusal
	}
	x.setOrigin(numbers.Origin)
	x.w.Header().Set("X-Content-Type-Options", "nosniff") // The scope is the caller's own text.
	h.sending(x, hold)
	if prefersText(x.r.Header["Accept"]) {
		writeReply(x.w, typeText, []byte(strings.Join(numbers.Texts, "\n")+"\n"))
		return nil
	}
	writeJSON(x.w, map[string][]string{"numbers": numbers.Texts})
	return nil
}
