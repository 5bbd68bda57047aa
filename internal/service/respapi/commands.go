package respapi

import (
	"bytes"
	"slices"
	"strings"

	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/errcode"
)

const (
	// maxRun is the most INCRs of a pipeline that share one call of the service.
	maxRun = 256
	// maxNames bounds the keys that a session keeps as strings.
	maxNames = 64
	// maxTransactionBytes holds about 5,000 INCRs.
	maxTransactionBytes = 128 << 10
)

var (
	errNoAuth = errcode.New(errcode.Unauthenticated, "Authentication required: send AUTH with a token as the password")
	// Every other command is refused, so nothing can lower or delete a counter.
	changing = []string{"SET", "SETNX", "SETEX", "MSET", "GETSET", "GETDEL", "DECR", "DECRBY", "DEL", "UNLINK", "EXPIRE", "PEXPIRE", "RENAME", "FLUSHDB", "FLUSHALL"}
)

// command is one command within the input.
type command struct {
	args      [][]byte
	raw, rest []byte
}

// transaction is the commands between MULTI and EXEC. Some clients wrap every
// pipeline in one. They run in order, but not in isolation.
type transaction struct {
	queued []byte
	count  int64
	failed bool
}

func is(word []byte, name string) bool {
	return len(word) == len(name) && strings.EqualFold(string(word), name)
}

// run answers a command, and perhaps the repeats that follow it. It returns
// how many it answered.
func (c *session) run(cmd command) int {
	name, args := cmd.args[0], cmd.args[1:]
	incr, incrBy := is(name, "INCR"), is(name, "INCRBY")
	switch next := is(name, "FIRN.NEXT"); {
	case !incr && !incrBy && !next && !is(name, "FIRN.DECODE"):
		c.runOther(cmd)
	case c.call.Caller == nil:
		c.refuse(errNoAuth)
	case c.multi != nil:
		c.queue(cmd)
	case incr && len(args) == 1, incrBy && len(args) == 2 && string(args[1]) == "1":
		return c.incr(cmd)
	case incrBy && len(args) == 2:
		c.incrBy(args[0], args[1])
	case next && len(args) <= 2:
		c.next(args)
	case !incr && !incrBy && len(args) == 1:
		c.decode(args[0])
	default:
		c.badArguments(name)
	}
	return 1
}

func (c *session) badArguments(name []byte) {
	c.refuse(errcode.New(errcode.BadRequest, "wrong number of arguments for %.40q", name))
}

func (c *session) intern(key []byte) string {
	name, known := c.names[string(key)]
	if !known {
		if name = string(key); c.names == nil {
			c.names = map[string]string{}
		}
		if len(c.names) < maxNames && len(name) < 256 {
			c.names[name] = name
		}
	}
	return name
}

func (c *session) incr(cmd command) int {
	o := service.Order{Kind: service.Counter, Counter: c.intern(cmd.args[1]), Count: 1}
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
	if refusal != nil {
		for range o.Count {
			if c.refuse(refusal); len(c.out) >= flushBytes {
				c.flush()
			}
		}
		return o.Count
	}
	c.out = append(b.AppendText(append(c.out, ':'), "\r\n:"), '\r', '\n')
	b.Release()
	return o.Count
}

// incrBy answers with the last of n consecutive numbers, as Redis does.
func (c *session) incrBy(key, increment []byte) {
	n, refusal := service.ParseCount("the increment", string(increment), c.svc.MaxBlock())
	if refusal != nil {
		c.refuse(refusal)
		return
	}
	block, refusal := c.svc.LeaseBlock(c.calls, c.call, service.BlockOrder{Counter: c.intern(key), Size: n, FromHand: true})
	switch {
	case refusal != nil:
		c.refuse(refusal)
	case block.Len() < int64(n): // the client would count back into others' numbers
		c.refuse(errcode.New(errcode.CounterExhausted, "counter %q had only %d numbers left", key, block.Len()))
	default:
		c.out = appendHeader(c.out, ':', block.Last)
	}
}

// parseNext reads [COUNT] [KIND].
func (c *session) parseNext(args [][]byte) (o service.Order, refusal *errcode.Error) {
	o.Count = 1
	if len(args) == 2 || len(args) == 1 && (len(args[0]) == 0 || args[0][0] < 'A') {
		if o.Count, refusal = service.ParseCount("count", string(args[0]), c.svc.MaxCount()); refusal != nil {
			return o, refusal
		}
		args = args[1:]
	}
	if len(args) == 1 {
		o.Kind, refusal = service.ParseKind(string(args[0]))
	}
	return o, refusal
}

func (c *session) next(args [][]byte) {
	o, refusal := c.parseNext(args)
	if refusal == nil {
		refusal = c.sendBatch(o)
	}
	if refusal != nil {
		c.refuse(refusal)
	}
}

// decode answers with JSON, which every client passes on alike in RESP2 and RESP3.
func (c *session) decode(id []byte) {
	result, refusal := c.svc.Decode(c.calls, c.call, string(id))
	if refusal != nil {
		c.refuse(refusal)
		return
	}
	c.out = appendBulk(c.out, result.AppendJSON(nil))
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
		if c.out = appendBulk(c.out, id); len(c.out) >= 4*flushBytes {
			c.flush()
		}
	}
	return nil
}

func (c *session) queue(cmd command) {
	if len(c.multi.queued)+len(cmd.raw) > maxTransactionBytes {
		c.refuse(errcode.New(errcode.BodyTooLarge, "a transaction is limited to %d bytes; use a plain pipeline", maxTransactionBytes))
		return
	}
	c.multi.queued = append(c.multi.queued, cmd.raw...)
	c.multi.count++
	c.send("+QUEUED\r\n")
}

// endTransaction answers EXEC or DISCARD.
func (c *session) endTransaction(exec bool) {
	t := c.multi
	switch c.multi = nil; {
	case t == nil:
		c.refuse(errcode.New(errcode.BadRequest, "EXEC or DISCARD without MULTI"))
	case !exec:
		c.send(ok)
	case t.failed:
		c.refuseAs("EXECABORT", errcode.New(errcode.BadRequest, "Transaction discarded because of previous errors"))
	default:
		c.out = appendHeader(c.out, '*', t.count)
		c.runAll(t.queued)
	}
}

func (c *session) refuseUnknown(name string) {
	if slices.Contains(changing, name) {
		c.refuse(errcode.New(errcode.MethodNotAllowed, "%s is refused, because a counter that is lowered or deleted repeats IDs; use `firn counter create` or `firn counter raise`", name))
		return
	}
	c.refuse(errcode.New(errcode.MethodNotAllowed, "unknown command %.40q: this is Firn, which has INCR, INCRBY, FIRN.NEXT and FIRN.DECODE", name))
}
