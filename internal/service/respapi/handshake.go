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

func (c *session) refuseBrowser(command) {
	c.refuse(errcode.New(errcode.BadRequest, "this port speaks the Redis protocol, not HTTP"))
	c.closing = true
}

func (c *session) quit(command) {
	c.send(ok)
	c.closing = true
}

// echo answers ECHO and PING.
func (c *session) echo(cmd command) {
	if len(cmd.args) == 0 {
		c.send("+PONG\r\n")
		return
	}
	c.out = appendBulk(c.out, cmd.args[0])
}

func (c *session) selectDatabase(cmd command) {
	if string(cmd.args[0]) != "0" {
		c.refuse(errcode.New(errcode.BadRequest, "there is only database 0; name a namespace as the user"))
		return
	}
	c.send(ok)
}

func (c *session) client(cmd command) {
	switch what := cmd.args[0]; {
	case is(what, "SETNAME"), is(what, "SETINFO"):
		c.send(ok)
	case is(what, "ID"):
		c.sendInteger(c.id)
	default:
		c.refuseUnknown(cmd)
	}
}

func (c *session) info(command) {
	lines := []string{
		"# Server", "redis_version:" + redisVersion, "redis_mode:standalone", "firn_version:" + version.String(), "",
		"# Persistence", "loading:0", "",
		"# Replication", "role:master", "",
		"# Cluster", "cluster_enabled:0", "",
	}
	c.out = appendBulk(c.out, strings.Join(lines, "\r\n"))
}

// auth answers AUTH [USER] PASSWORD.
func (c *session) auth(cmd command) {
	user, password := "", string(cmd.args[0])
	if len(cmd.args) == 2 {
		user, password = string(cmd.args[0]), string(cmd.args[1])
	}
	if c.logIn(user, password) {
		c.send(ok)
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
	c.token = token
	c.call.Namespace = user
	c.identify()
	return true
}

// hello answers HELLO [PROTOCOL [AUTH USER PASSWORD] [SETNAME NAME]].
func (c *session) hello(cmd command) {
	args, protocol := cmd.args, c.protocol
	if len(args) > 0 {
		protocol, _ = strconv.Atoi(string(args[0]))
		if protocol != 2 && protocol != 3 {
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
	c.protocol = protocol
	c.describeServer()
}

func (c *session) describeServer() {
	const fields = 7
	if c.protocol == 3 {
		c.out = appendHeader(c.out, '%', fields)
	} else {
		c.out = appendHeader(c.out, '*', 2*fields)
	}
	for _, word := range []string{"server", "firn", "version", redisVersion, "proto"} {
		c.out = appendBulk(c.out, word)
	}
	c.sendInteger(int64(c.protocol))
	c.out = appendBulk(c.out, "id")
	c.sendInteger(c.id)
	for _, word := range []string{"mode", "standalone", "role", "master", "modules"} {
		c.out = appendBulk(c.out, word)
	}
	c.send("*0\r\n")
}
