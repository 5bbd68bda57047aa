package respapi

import (
	"strconv"
	"strings"

	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/internal/version"
)

const (
	ok = "+OK\r\n"
	// redisVersion is the first with HELLO and users. Clients choose features by it.
	redisVersion = "6.0.0"
)

// runOther answers what clients send to connect and to keep a connection.
func (c *session) runOther(cmd command) {
	name, args := strings.ToUpper(string(cmd.args[0])), cmd.args[1:]
	switch {
	case name == "POST", name == "HOST:": // a browser, which a web page may have sent here
		c.refuse(errcode.New(errcode.BadRequest, "this port speaks the Redis protocol, not HTTP"))
		c.closing = true
	case name == "QUIT":
		c.send(ok)
		c.closing = true
	case name == "EXEC", name == "DISCARD":
		c.endTransaction(name == "EXEC")
	case c.multi != nil && name == "PING":
		c.queue(cmd)
	case c.multi != nil:
		c.refuseUnknown(name)
	case name == "HELLO":
		c.hello(args)
	case name == "AUTH" && len(args) == 1:
		c.sendIf(c.logIn("", string(args[0])), ok)
	case name == "AUTH" && len(args) == 2:
		c.sendIf(c.logIn(string(args[0]), string(args[1])), ok)
	case name == "AUTH":
		c.badArguments(cmd.args[0])
	case c.call.Caller == nil:
		c.refuse(errNoAuth)
	default:
		c.runKnown(name, args)
	}
}

func (c *session) runKnown(name string, args [][]byte) {
	switch {
	case name == "PING" && len(args) == 0:
		c.send("+PONG\r\n")
	case (name == "PING" || name == "ECHO") && len(args) == 1:
		c.out = appendBulk(c.out, args[0])
	case name == "MULTI":
		c.multi = new(transaction)
		c.send(ok)
	case name == "SELECT" && len(args) == 1 && string(args[0]) == "0":
		c.send(ok)
	case name == "SELECT":
		c.refuse(errcode.New(errcode.BadRequest, "there is only database 0; name a namespace as the user"))
	case name == "CLIENT" && len(args) > 1 && (is(args[0], "SETNAME") || is(args[0], "SETINFO")):
		c.send(ok)
	case name == "CLIENT" && len(args) == 1 && is(args[0], "ID"):
		c.out = appendHeader(c.out, ':', c.id)
	case name == "INFO":
		c.out = appendBulk(c.out, "# Server\r\nredis_version:"+redisVersion+"\r\nredis_mode:standalone\r\nfirn_version:"+version.String()+
			"\r\n\r\n# Persistence\r\nloading:0\r\n\r\n# Replication\r\nrole:master\r\n\r\n# Cluster\r\ncluster_enabled:0\r\n")
	case name == "PING", name == "ECHO":
		c.badArguments([]byte(name))
	default:
		c.refuseUnknown(name)
	}
}

func (c *session) sendIf(succeeded bool, text string) {
	if succeeded {
		c.send(text)
	}
}

// authenticate lets a certificate stand whatever the password, since clients
// send a user, which is the namespace, only along with one.
func (c *session) authenticate(token string) (*callers.Caller, *errcode.Error) {
	caller, refusal := c.svc.Authenticate(c.secure, token)
	if refusal != nil && token != "" {
		if certified, _ := c.svc.Authenticate(c.secure, ""); certified != nil {
			return certified, nil
		}
	}
	return caller, refusal
}

// logIn changes nothing if it fails, and has then sent the refusal.
func (c *session) logIn(user, password string) bool {
	token := human.Trim(password)
	if _, refusal := c.authenticate(token); refusal != nil {
		c.refuseAs("WRONGPASS", refusal)
		return false
	}
	if user == "default" { // what clients send when they were given no user
		user = ""
	}
	c.token, c.call.Namespace = token, user
	c.identify()
	return true
}

// hello answers HELLO [PROTOCOL [AUTH USER PASSWORD] [SETNAME NAME]].
func (c *session) hello(args [][]byte) {
	protocol := c.protocol
	if len(args) > 0 {
		if protocol, _ = strconv.Atoi(string(args[0])); protocol != 2 && protocol != 3 {
			c.refuseAs("NOPROTO", errcode.New(errcode.BadRequest, "unsupported protocol version; use 2 or 3"))
			return
		}
		args = args[1:]
	}
	for len(args) > 0 {
		switch {
		case is(args[0], "AUTH") && len(args) >= 3:
			if !c.logIn(string(args[1]), string(args[2])) {
				return
			}
			args = args[3:]
		case is(args[0], "SETNAME") && len(args) >= 2:
			args = args[2:]
		default: // not quoted: it may be a misplaced password
			c.refuse(errcode.New(errcode.BadRequest, "HELLO takes a version, AUTH USER PASSWORD and SETNAME NAME"))
			return
		}
	}
	if c.call.Caller == nil {
		c.refuse(errNoAuth)
		return
	}
	const fields = 7
	if c.protocol = protocol; protocol == 3 {
		c.out = appendHeader(c.out, '%', fields)
	} else {
		c.out = appendHeader(c.out, '*', 2*fields)
	}
	for _, word := range []string{"server", "firn", "version", redisVersion, "proto"} {
		c.out = appendBulk(c.out, word)
	}
	c.out = appendHeader(appendBulk(appendHeader(c.out, ':', int64(protocol)), "id"), ':', c.id)
	for _, word := range []string{"mode", "standalone", "role", "master", "modules"} {
		c.out = appendBulk(c.out, word)
	}
	c.send("*0\r\n")
}
