package respapi

import (
	"bytes"

	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/errcode"
)

const (
	// maxRun is the most INCRs of a pipeline that share one call of the service.
	maxRun = 256
	// maxNames bounds the keys that a session keeps as strings.
	maxNames     = 64
	maxNameBytes = 256
)

// intern spares each command an allocation for its key.
func (c *session) intern(key []byte) string {
	if name, known := c.names[string(key)]; known {
		return name
	}
	name := string(key)
	if len(c.names) < maxNames && len(name) < maxNameBytes {
		c.names[name] = name
	}
	return name
}

// incr also answers the copies of its command that follow it in a pipeline.
func (c *session) incr(cmd command) {
	o := service.Order{Kind: service.Counter, Counter: c.intern(cmd.args[0]), Count: 1}
	limit := min(maxRun, c.svc.MaxCount())
	if rate := c.call.Caller.IDsPerSecond; rate > 0 {
		limit = min(limit, rate) // so that a run gets no more than its commands would
	}
	for rest := cmd.rest; o.Count < limit && bytes.HasPrefix(rest, cmd.raw); rest = rest[len(cmd.raw):] {
		o.Count++
	}
	b, refusal := c.svc.Issue(c.calls, c.call, o)
	if refusal != nil && refusal.Code == errcode.RateLimited && o.Count > 1 {
		o.Count = 1
		b, refusal = c.svc.Issue(c.calls, c.call, o)
	}
	c.answeredAhead = o.Count - 1
	if refusal != nil {
		for range o.Count {
			if !c.closing {
				c.refuse(refusal)
				c.flushIfFull()
			}
		}
		return
	}
	c.send(":")
	c.out = b.AppendText(c.out, "\r\n:")
	c.send("\r\n")
	b.Release()
}

// incrBy answers with the last of n consecutive numbers, as Redis does.
func (c *session) incrBy(cmd command) {
	key, increment := cmd.args[0], cmd.args[1]
	if string(increment) == "1" { // how many clients spell INCR
		c.incr(cmd)
		return
	}
	n, refusal := service.ParseCount("the increment", string(increment), c.svc.MaxBlock())
	if refusal != nil {
		c.refuse(refusal)
		return
	}
	order := service.BlockOrder{Counter: c.intern(key), Size: n, FromHand: true}
	block, refusal := c.svc.LeaseBlock(c.calls, c.call, order)
	switch {
	case refusal != nil:
		c.refuse(refusal)
	case block.Len() < int64(n): // the client would count back into others' numbers
		c.refuse(errcode.New(errcode.CounterExhausted, "counter %q had only %d numbers left", key, block.Len()))
	default:
		c.sendInteger(block.Last)
	}
}

// next answers FIRN.NEXT [COUNT] [KIND].
func (c *session) next(cmd command) {
	o, refusal := c.parseNext(cmd.args)
	if refusal == nil {
		refusal = c.sendBatch(o)
	}
	if refusal != nil {
		c.refuse(refusal)
	}
}

func (c *session) parseNext(args [][]byte) (o service.Order, refusal *errcode.Error) {
	o.Count = 1
	isKind := func(word []byte) bool { return len(word) > 0 && word[0] >= 'A' }
	if len(args) == 2 || len(args) == 1 && !isKind(args[0]) {
		o.Count, refusal = service.ParseCount("count", string(args[0]), c.svc.MaxCount())
		args = args[1:]
	}
	if refusal == nil && len(args) == 1 {
		o.Kind, refusal = service.ParseKind(string(args[0]))
	}
	return o, refusal
}

func (c *session) sendBatch(o service.Order) *errcode.Error {
	hold, refusal := c.policy.HoldLone(c.calls, c.raw, o.TextBytes())
	if refusal != nil {
		return refusal
	}
	defer hold.Release()
	b, refusal := c.svc.Issue(c.calls, c.call, o)
	if refusal != nil {
		return refusal
	}
	defer b.Release()
	b.Text = b.AppendText(b.Text, " ")
	c.out = appendHeader(c.out, '*', int64(o.Count))
	hold.Sending()
	for id := range bytes.SplitSeq(b.Text, []byte(" ")) {
		c.out = appendBulk(c.out, id)
		if len(c.out) < 4*flushBytes {
			continue
		}
		// A large reply has its room in hold, so it must not pile up in the backlog too.
		c.write()
		c.backlog.awaitEmpty()
	}
	return nil
}

// decode answers with JSON, which every client passes on alike in RESP2 and RESP3.
func (c *session) decode(cmd command) {
	result, refusal := c.svc.Decode(c.calls, c.call, string(cmd.args[0]))
	if refusal != nil {
		c.refuse(refusal)
		return
	}
	c.out = appendBulk(c.out, result.AppendJSON(nil))
}
