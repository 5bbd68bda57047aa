package respapi

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn/internal/service/errcode"
)

// What TTL answers for a key that never expires, and for one that does not exist.
const (
	ttlNever   = -1
	ttlMissing = -2
)

func (c *session) get(cmd command) {
	value, refusal := c.svc.KeyValue(c.calls, c.call, string(cmd.args[0]))
	if refusal != nil {
		c.refuse(refusal)
		return
	}
	c.sendValue(value)
}

func (c *session) mget(cmd command) {
	var values []*int64
	for _, key := range cmd.args {
		value, refusal := c.svc.KeyValue(c.calls, c.call, string(key))
		if refusal != nil {
			c.refuse(refusal)
			return
		}
		values = append(values, value)
	}
	c.out = appendHeader(c.out, '*', int64(len(values)))
	for _, value := range values {
		c.sendValue(value)
	}
}

func (c *session) sendValue(value *int64) {
	if value == nil {
		c.sendNull()
		return
	}
	c.out = appendBulk(c.out, strconv.FormatInt(*value, 10))
}

func (c *session) exists(cmd command) {
	var found int64
	for _, key := range cmd.args {
		exists, refusal := c.svc.KeyExists(c.calls, c.call, c.intern(key))
		if refusal != nil {
			c.refuse(refusal)
			return
		}
		if exists {
			found++
		}
	}
	c.sendInteger(found)
}

func (c *session) ttl(cmd command) {
	exists, refusal := c.svc.KeyExists(c.calls, c.call, c.intern(cmd.args[0]))
	switch {
	case refusal != nil:
		c.refuse(refusal)
	case exists:
		c.sendInteger(ttlNever)
	default:
		c.sendInteger(ttlMissing)
	}
}

// persist answers that the key had no expiry to remove.
func (c *session) persist(command) { c.sendInteger(0) }

// expire answers EXPIRE KEY TIME [NX|XX|GT|LT], and its three relatives.
func (c *session) expire(cmd command) {
	if refusal := checkExpiry(cmd.name, cmd.args[1]); refusal != nil {
		c.refuse(refusal)
		return
	}
	applies := true // to a key with no expiry
	if len(cmd.args) == 3 {
		switch condition := strings.ToUpper(string(cmd.args[2])); condition {
		case "NX", "LT":
		case "XX", "GT":
			applies = false
		default:
			c.refuse(errcode.New(errcode.BadRequest, "the condition must be NX, XX, GT or LT, not %.40q", condition))
			return
		}
	}
	exists, refusal := c.svc.ExpireKey(c.calls, c.call, c.intern(cmd.args[0]))
	if refusal != nil {
		c.refuse(refusal)
		return
	}
	c.sendBool(exists && applies)
}

// checkExpiry refuses a time that has passed, with which Redis would delete the
// key at once. form is the command or option, which tells the time's unit.
func checkExpiry(form, text []byte) *errcode.Error {
	var now int64
	switch {
	case is(form, "EXPIREAT"), is(form, "EXAT"):
		now = time.Now().Unix()
	case is(form, "PEXPIREAT"), is(form, "PXAT"):
		now = time.Now().UnixMilli()
	}
	when, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || when <= now {
		return errcode.New(errcode.BadRequest,
			"an expiry must be a whole number and lie in the future, since no key is ever deleted; got %.40q", text)
	}
	return nil
}

func (c *session) setNX(cmd command) {
	started, refusal := c.startKey(cmd)
	if refusal != nil {
		c.refuse(refusal)
		return
	}
	c.sendBool(started)
}

// set answers SET KEY VALUE NX, with or without an expiry, and refuses any other SET.
func (c *session) set(cmd command) {
	onlyIfMissing := false
	for options := cmd.args[2:]; len(options) > 0; options = options[1:] {
		name := options[0]
		isExpiry := is(name, "EX") || is(name, "PX") || is(name, "EXAT") || is(name, "PXAT")
		switch {
		case is(name, "NX"):
			onlyIfMissing = true
		case isExpiry && len(options) > 1:
			options = options[1:]
			if refusal := checkExpiry(name, options[0]); refusal != nil {
				c.refuse(refusal)
				return
			}
		default:
			c.refuse(errcode.New(errcode.BadRequest, "SET takes only NX and an expiry, not %.40q", name))
			return
		}
	}
	if !onlyIfMissing {
		c.refuseUnknown(cmd)
		return
	}
	started, refusal := c.startKey(cmd)
	switch {
	case refusal != nil:
		c.refuse(refusal)
	case started:
		c.send(ok)
	default:
		c.sendNull()
	}
}

// startKey takes a command whose arguments begin with a key and its value.
func (c *session) startKey(cmd command) (started bool, _ *errcode.Error) {
	last, err := strconv.ParseInt(string(cmd.args[1]), 10, 64)
	if err != nil || last == math.MaxInt64 {
		// Not quoted: a program that took this for a cache may have sent anything.
		return false, errcode.New(errcode.BadRequest, "a key's value must be a whole number below 2^63 - 1")
	}
	return c.svc.StartKey(c.calls, c.call, c.intern(cmd.args[0]), last)
}
