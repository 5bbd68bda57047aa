package respapi

import (
	"github.com/firnid/firn/internal/service/errcode"
)

const (
	// maxTransactionBytes holds about 5,000 INCRs.
	maxTransactionBytes = 128 << 10
	// serverTransactionBytes is the budget that all open transactions share.
	serverTransactionBytes = 16 << 20
	// freeTransactionBytes needs no budget, so large transactions never crowd out small ones.
	freeTransactionBytes = 1 << 10
)

// transaction is the commands between MULTI and EXEC. Some clients wrap every
// pipeline in one. They run in order, but not in isolation.
type transaction struct {
	queued  []byte
	count   int64
	charged int64 // to the server's budget
	failed  bool
}

func (c *session) beginTransaction(command) {
	c.multi = new(transaction)
	c.send(ok)
}

func (c *session) queue(cmd command) {
	t := c.multi
	if t.failed { // EXEC will run nothing, so there is nothing to keep
		c.send("+QUEUED\r\n")
		return
	}
	if refusal := c.growTransaction(len(t.queued) + len(cmd.raw)); refusal != nil {
		c.refuse(refusal)
		return
	}
	t.queued = append(t.queued, cmd.raw...)
	t.count++
	c.send("+QUEUED\r\n")
}

// growTransaction makes the buffer hold size bytes. It grows the buffer itself,
// so that the budget is charged what is really allocated.
func (c *session) growTransaction(size int) *errcode.Error {
	t := c.multi
	switch {
	case size <= cap(t.queued), size <= freeTransactionBytes:
		return nil
	case size > maxTransactionBytes:
		return errcode.New(errcode.BodyTooLarge,
			"a transaction is limited to %d bytes; use a plain pipeline", maxTransactionBytes)
	}
	capacity := int64(min(2*size, maxTransactionBytes))
	if !c.transactionBytes.TryAcquire(capacity - t.charged) {
		return errcode.New(errcode.Overloaded,
			"this server's open transactions hold %d bytes, which is its limit; try again, or use a plain pipeline",
			serverTransactionBytes)
	}
	t.charged = capacity
	t.queued = append(make([]byte, 0, capacity), t.queued...)
	return nil
}

// empty gives a transaction's memory back. t may be nil.
func (c *session) empty(t *transaction) {
	if t != nil {
		c.transactionBytes.Release(t.charged)
		t.charged = 0
		t.queued = nil
	}
}

// endTransaction answers EXEC or DISCARD.
func (c *session) endTransaction(cmd command) {
	t := c.multi
	c.multi = nil
	defer c.empty(t)
	switch {
	case t == nil:
		c.refuse(errcode.New(errcode.BadRequest, "EXEC or DISCARD without MULTI"))
	case is(cmd.name, "DISCARD"):
		c.send(ok)
	case t.failed:
		c.refuseAs("EXECABORT", errcode.New(errcode.BadRequest, "Transaction discarded because of previous errors"))
	default:
		c.out = appendHeader(c.out, '*', t.count)
		c.runAll(t.queued)
	}
}
