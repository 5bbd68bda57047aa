package respapi

import (
	"slices"
	"strings"

	"github.com/firnid/firn/internal/service/errcode"
)

// command is one command within the input.
type command struct {
	name      []byte
	args      [][]byte
	raw, rest []byte
}

// handler says how to answer a command.
type handler struct {
	leastArgs, mostArgs int
	run                 func(*session, command)
	traits              traits
}

type traits uint8

const (
	beforeAuth traits = 1 << iota // needs no known caller
	immediate                     // runs at once within MULTI
	noMulti                       // is refused within MULTI
)

// handlers has every command, so nothing can lower or delete a counter. It is
// filled in init because EXEC leads back to it.
var handlers map[string]handler

func init() {
	handlers = map[string]handler{
		"INCR":        {1, 1, (*session).incr, 0},
		"INCRBY":      {2, 2, (*session).incrBy, 0},
		"FIRN.NEXT":   {0, 2, (*session).next, 0},
		"FIRN.NUMBER": {1, 5, (*session).number, 0},
		"FIRN.DECODE": {1, 1, (*session).decode, 0},

		"GET":       {1, 1, (*session).get, 0},
		"MGET":      {1, maxArgs, (*session).mget, 0},
		"EXISTS":    {1, maxArgs, (*session).exists, 0},
		"TTL":       {1, 1, (*session).ttl, 0},
		"PTTL":      {1, 1, (*session).ttl, 0},
		"PERSIST":   {1, 1, (*session).persist, 0},
		"SETNX":     {2, 2, (*session).setNX, 0},
		"SET":       {2, 5, (*session).set, 0},
		"EXPIRE":    {2, 3, (*session).expire, 0},
		"PEXPIRE":   {2, 3, (*session).expire, 0},
		"EXPIREAT":  {2, 3, (*session).expire, 0},
		"PEXPIREAT": {2, 3, (*session).expire, 0},

		"MULTI":   {0, 0, (*session).beginTransaction, noMulti},
		"EXEC":    {0, 0, (*session).endTransaction, beforeAuth | immediate},
		"DISCARD": {0, 0, (*session).endTransaction, beforeAuth | immediate},

		"HELLO":  {0, maxArgs, (*session).hello, beforeAuth | noMulti},
		"AUTH":   {1, 2, (*session).auth, beforeAuth | noMulti},
		"QUIT":   {0, 0, (*session).quit, beforeAuth | immediate},
		"PING":   {0, 1, (*session).echo, 0},
		"ECHO":   {1, 1, (*session).echo, 0},
		"SELECT": {1, 1, (*session).selectDatabase, 0},
		"CLIENT": {1, maxArgs, (*session).client, noMulti},
		"INFO":   {0, maxArgs, (*session).info, 0},

		// A web page can make a browser send a request to this port.
		"POST":  {0, maxArgs, (*session).refuseBrowser, beforeAuth | immediate},
		"HOST:": {0, maxArgs, (*session).refuseBrowser, beforeAuth | immediate},
	}
}

var errNoAuth = errcode.New(errcode.Unauthenticated, "Authentication required: send AUTH with a token as the password")

func is(word []byte, name string) bool {
	return len(word) == len(name) && strings.EqualFold(string(word), name)
}

// findHandler allocates nothing, which strings.ToUpper would.
func findHandler(name []byte) (handler, bool) {
	upper := make([]byte, 0, 16)
	for _, c := range name {
		if 'a' <= c && c <= 'z' {
			c -= 'a' - 'A'
		}
		upper = append(upper, c)
	}
	h, known := handlers[string(upper)]
	return h, known
}

func (c *session) run(cmd command) {
	h, known := findHandler(cmd.name)
	switch {
	case c.call.Caller == nil && h.traits&beforeAuth == 0:
		c.refuse(errNoAuth)
	case !known:
		c.refuseUnknown(cmd)
	case len(cmd.args) < h.leastArgs || len(cmd.args) > h.mostArgs:
		c.refuse(errcode.New(errcode.BadRequest, "wrong number of arguments for %.40q", cmd.name))
	case c.multi == nil || h.traits&immediate != 0:
		h.run(c, cmd)
	case h.traits&noMulti != 0:
		c.refuse(errcode.New(errcode.BadRequest, "%.40q cannot be part of a transaction", cmd.name))
	default:
		c.queue(cmd)
	}
}

var (
	lowering = []string{
		"SET", "SETEX", "PSETEX", "MSET", "GETSET", "GETDEL", "DECR", "DECRBY",
		"DEL", "UNLINK", "RENAME", "FLUSHDB", "FLUSHALL",
	}
	// Clients try these as they connect, and go on if the reply is Redis's own for an unknown command.
	optional = []string{"CLIENT", "CLUSTER", "COMMAND", "CONFIG", "READONLY", "SENTINEL"}
)

func (c *session) refuseUnknown(cmd command) {
	name := strings.ToUpper(string(cmd.name))
	unknown := errcode.New(errcode.MethodNotAllowed,
		"unknown command %.40q: this is Firn, which has only counters and IDs", name)
	switch {
	case slices.Contains(lowering, name):
		c.refuse(errcode.New(errcode.MethodNotAllowed,
			"%s is refused, because a counter that is lowered or deleted repeats IDs; "+
				"SETNX starts a family's key, and `firn counter raise` moves a counter up", name))
	case slices.Contains(optional, name):
		c.refuseAs("ERR", unknown)
	default:
		c.refuse(unknown)
	}
}
