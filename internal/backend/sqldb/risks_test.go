package sqldb

import (
	"fmt"
	"strings"
	"testing"
)

func TestReplicationRisks(t *testing.T) {
	const group, level = "group_replication_group_name", "group_replication_consistency"
	for _, c := range []struct {
		vars variables
		want string
	}{
		{variables{level: "EVENTUAL"}, ""},
		{variables{group: "g", level: "EVENTUAL"}, "is EVENTUAL"},
		{variables{group: "g", level: "BEFORE_ON_PRIMARY_FAILOVER"}, ""},
		{variables{group: "g", level: "BEFORE_ON_PRIMARY_FAILOVER", "group_replication_single_primary_mode": "OFF"}, "another member"},
		{variables{"rpl_semi_sync_master_enabled": "OFF", "rpl_semi_sync_master_timeout": "10000"}, ""},
		{variables{"rpl_semi_sync_master_enabled": "ON", "rpl_semi_sync_master_timeout": "10000"}, "10000 ms"},
		{variables{"rpl_semi_sync_source_enabled": "ON", "rpl_semi_sync_source_timeout": "4294967295"}, ""},
		{variables{"rpl_semi_sync_source_enabled": "ON", "rpl_semi_sync_source_wait_no_replica": "OFF"}, "stops waiting"},
	} {
		if got := c.vars.risks(); (len(got) == 0) != (c.want == "") || !strings.Contains(fmt.Sprint(got), c.want) {
			t.Errorf("%v: got %q, want %q", c.vars, got, c.want)
		}
	}
}

func TestLookAlikesAreNamed(t *testing.T) {
	for version, want := range map[string]string{
		"8.0.11-TiDB-v7.5.1":                    "TiDB",
		"8.0.30-Vitess":                         "Vitess",
		"PostgreSQL 11.2-YB-2.20.1.0-b0 on x86": "YugabyteDB",
	} {
		if got, err := (&Server{version: version}).risks(t.Context(), nil); err != nil || !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%s: got %q, %v", version, got, err)
		}
	}
}
