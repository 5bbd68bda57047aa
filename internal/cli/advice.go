package cli

import "github.com/firnid/firn/internal/core/remedy"

// advice words the core's remedies for somebody who has the command.
var advice = [remedy.Actions]string{
	remedy.CreateNamespace:   "run `firn namespace create`",
	remedy.ReviveNamespace:   "run `firn namespace revive`",
	remedy.Upgrade:           "run `firn namespace upgrade`",
	remedy.Recover:           "run `firn recover`",
	remedy.SayWhatWasLost:    "run `firn recover` with --highest-counter, --nothing-lost or --guess",
	remedy.CorrectLongestTTL: "run `firn recover --longest-ttl`",
	remedy.NameBothStores:    "name both stores, with --store and --witness",
	remedy.RequireWitness:    "run `firn witness require`",
	remedy.DropDeadStore:     "run `firn witness drop --force`",
	remedy.SetLayout:         "run `firn layout set`",
	remedy.RaiseFloor:        "run `firn layout set --floor`",
	remedy.ChangeLive:        "give --live",
	remedy.ListReservations:  "run `firn workers`",
	remedy.StopDatabase:      "run `firn sql stop` (`firn layout set --database` does so itself)",
	remedy.UpdateReaders:     "name each with --database, or run `firn sql forget NAME` for one that is gone",
	remedy.AcceptBreak:       "accept that with --after-break",
	remedy.ListCounters:      "run `firn counter list`",
	remedy.CreateCounter:     "run `firn counter create`",
	remedy.TrustStore:        "run `firn counter create --trust-store`",
	remedy.RaiseCounter:      "run `firn counter raise`",
	remedy.RaiseKeyLimit:     "run `firn counter limit`",
	remedy.ReviveCounter:     "run `firn counter revive`",
}

func init() { remedy.Reword(advice) }
