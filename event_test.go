package firn

import (
	"testing"

	"github.com/firnid/firn/internal/core/alert"
)

// The public constants spell their values out, so that godoc shows them.
func TestEventKindsAreThoseThatAreRaised(t *testing.T) {
	for public, raised := range map[EventKind]alert.EventKind{
		EventFenced: alert.Fenced, EventClockBehind: alert.ClockBehind, EventBorrowing: alert.Borrowing, EventClockAhead: alert.ClockAhead,
		EventLayoutEnded: alert.LayoutEnded, EventCoasting: alert.Coasting, EventRecovered: alert.Recovered, EventReserveLow: alert.ReserveLow,
		EventLayoutEnding: alert.LayoutEnding, EventRenewalFailed: alert.RenewalFailed, EventWorkerLost: alert.WorkerLost,
		EventStoreSetBack: alert.StoreSetBack, EventBreak: alert.Break, EventRecordSkipped: alert.RecordSkipped,
	} {
		if string(public) != string(raised) {
			t.Errorf("%q is raised as %q", public, raised)
		}
	}
}
