package respapi

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/firnid/firn/internal/service/errcode"
)

func (c *session) send(text string) { c.out = append(c.out, text...) }

func (c *session) sendInteger(n int64) { c.out = appendHeader(c.out, ':', n) }

// sendBool sends 1 or 0, as Redis does even in RESP3.
func (c *session) sendBool(yes bool) {
	if yes {
		c.sendInteger(1)
	} else {
		c.sendInteger(0)
	}
}

func (c *session) sendNull() {
	if c.protocol == 3 {
		c.send("_\r\n")
	} else {
		c.send("$-1\r\n")
	}
}

func appendHeader(dst []byte, marker byte, n int64) []byte {
	dst = append(dst, marker)
	dst = strconv.AppendInt(dst, n, 10)
	return append(dst, "\r\n"...)
}

func appendBulk[T string | []byte](dst []byte, text T) []byte {
	dst = appendHeader(dst, '$', int64(len(text)))
	dst = append(dst, text...)
	return append(dst, "\r\n"...)
}

// refuse sends an error, under the prefix by which clients tell its class.
func (c *session) refuse(refusal *errcode.Error) {
	// Not Redis's usual ERR. For that, phpredis returns false where it would
	// otherwise throw, and PHP turns false into the ID 0.
	prefix := "REFUSED"
	switch status, _ := refusal.Code.Statuses(); status {
	case http.StatusUnauthorized:
		prefix = "NOAUTH"
	case http.StatusForbidden:
		prefix = "NOPERM"
	case http.StatusServiceUnavailable:
		prefix = "TRYAGAIN"
		// Behind a load balancer, only a new connection reaches another server.
		c.leaving = c.leaving || c.svc.Shedding()
	}
	c.refuseAs(prefix, refusal)
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

func (c *session) refuseAs(prefix string, refusal *errcode.Error) {
	c.svc.Refused(c.call, refusal)
	c.out = fmt.Appendf(c.out, "-%s %s (%s)\r\n", prefix, oneLine.Replace(refusal.Message), refusal.Code)
	if c.multi != nil {
		c.multi.failed = true
		c.empty(c.multi)
	}
}
