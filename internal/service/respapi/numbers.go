package respapi

import (
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/errcode"
)

// number answers FIRN.NUMBER NAME [SCOPE TEXT] [DATE YYYY-MM-DD].
func (c *session) number(cmd command) {
	o, refusal := parseNumber(cmd.args)
	if refusal != nil {
		c.refuse(refusal)
		return
	}
	numbers, refusal := c.svc.IssueNumbers(c.calls, c.call, o)
	if refusal != nil {
		c.refuse(refusal)
		return
	}
	c.out = appendBulk(c.out, numbers.Texts[0])
}

func parseNumber(args [][]byte) (service.NumberOrder, *errcode.Error) {
	o := service.NumberOrder{Counter: string(args[0]), Count: 1}
	for options := args[1:]; len(options) > 0; options = options[2:] {
		hasValue := len(options) > 1 && len(options[1]) > 0
		switch {
		case hasValue && is(options[0], "SCOPE") && o.Scope == "":
			o.Scope = string(options[1])
		case hasValue && is(options[0], "DATE") && o.Date == "":
			o.Date = string(options[1])
		default:
			return o, errcode.New(errcode.BadRequest, "the form is FIRN.NUMBER NAME [SCOPE TEXT] [DATE YYYY-MM-DD]")
		}
	}
	return o, nil
}
