package flags

import (
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
)

func TestVariablesReachTheConfig(t *testing.T) {
	for name, value := range map[string]string{
		"FIRN_ON_OUTAGE": " Coast\r", "FIRN_MAX_COAST": "2H", "FIRN_MAX_LANES": "8", "FIRN_MUST_EXIST": "true", "FIRN_ON_BREAK": "STOP",
	} {
		t.Setenv(name, value)
	}
	cmd := &cobra.Command{}
	shared := Add(cmd, OnOutage, MaxCoast, MaxLanes, MustExist, OnBreak)
	if err := ApplyEnv(cmd); err != nil {
		t.Fatal(err)
	}
	c, err := shared.Config()
	if err != nil || c.OnOutage != firn.Coast || c.MaxCoast != 2*time.Hour || c.MaxLanes != 8 || !c.MustExist || shared.OnBreak() != counter.Stop {
		t.Errorf("got %+v, %v and %v", c, shared.OnBreak(), err)
	}
}
