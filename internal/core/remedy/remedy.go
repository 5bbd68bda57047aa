// Package remedy words the advice in the core's errors.
//
// The core knows what an operator should do, but not how its reader does
// things. A Go program is told of the library's functions. The command puts its
// own subcommands and flags in their place when it starts.
package remedy

// Action is something that an operator can do. It prints as a verb phrase.
type Action int

// The actions.
const (
	CreateNamespace Action = iota
	ReviveNamespace
	Upgrade
	Recover
	SayWhatWasLost
	CorrectLongestTTL
	NameBothStores
	RequireWitness
	DropDeadStore
	SetLayout
	RaiseFloor
	ChangeLive
	ListReservations
	StopDatabase
	UpdateReaders
	AcceptBreak
	ListCounters
	CreateCounter
	TrustStore
	RaiseCounter
	RaiseKeyLimit
	ReviveCounter

	// Actions is how many there are.
	Actions
)

var phrases = [Actions]string{
	CreateNamespace:   "call firn.CreateNamespace",
	ReviveNamespace:   "revive the namespace",
	Upgrade:           "call firn.Upgrade",
	Recover:           "call firn.Recover",
	SayWhatWasLost:    "call firn.Recover with HighestCounters, NothingLost or Guess",
	CorrectLongestTTL: "call firn.Recover with LongestTTL",
	NameBothStores:    "pass both stores with firn.WithWitness",
	RequireWitness:    "call firn.RequireWitness",
	DropDeadStore:     "call firn.DropStore with Force",
	SetLayout:         "call firn.SetLayout",
	RaiseFloor:        "call firn.SetLayout with a Floor",
	ChangeLive:        "set Live",
	ListReservations:  "call firn.Inspect",
	StopDatabase:      "give the database's function a stop time",
	UpdateReaders:     "update their functions with the change, or have the namespace forget them",
	AcceptBreak:       "set AfterBreak",
	ListCounters:      "call counter.List",
	CreateCounter:     "call counter.Create",
	TrustStore:        "call counter.Define with TrustStore",
	RaiseCounter:      "call counter.Raise",
	RaiseKeyLimit:     "call counter.RaiseKeyLimit",
	ReviveCounter:     "call counter.Revive",
}

func (a Action) String() string { return phrases[a] }

// Reword replaces the library's phrases. Call it only from an init function.
func Reword(with [Actions]string) { phrases = with }
