package firn

import "time"

// Status is a generator at one instant. Later releases may add fields.
type Status struct {
	// Err is nil if the generator can issue, and otherwise says why not.
	Err error

	Namespace string
	// Identity is random, and the same for all generators of one namespace in
	// one store. Generators whose identities differ can issue the same ID.
	Identity string
	Node     string
	Layout   Layout
	// Floor is the ID at or below which none is issued.
	Floor ID
	// Eras are the namespace's layouts over time, with any that is about to begin.
	Eras Eras
	// Witness says that the namespace has two stores.
	Witness bool

	// Lanes are the workers held, lowest first.
	Lanes []Lane
	// TTL is the lease length that the store last granted.
	TTL time.Duration
	// FenceIn is how long IDs would flow if the store never answered again,
	// and a coasting generator did not use up its reserve.
	FenceIn time.Duration

	// WorkerRange is the workers that may be claimed, and WorkersHeld how many
	// of them anybody held at this generator's last claim. Above 128 workers'
	// records that is an estimate, which can be far too low.
	WorkerRange WorkerRange
	WorkersHeld int

	// ClockBehind is how far the clock is before the time that the generator has reached.
	ClockBehind time.Duration
	// ClockOffset is how far the clock was ahead of the store's or the other
	// holders' when they were last compared, or zero if they never were.
	ClockOffset time.Duration
	// Borrowing says that IDs carry logical time; see [Borrow].
	Borrowing bool

	// Coasting says that the time in IDs has stopped following the clock; see
	// [Coast]. CoastLag is then how far behind that time is, InHand how many IDs
	// are left, and Lasts how long it can go on at the present rate.
	Coasting bool
	CoastLag time.Duration
	InHand   uint64
	Lasts    time.Duration

	Counts Counts
}

// Lane is one worker that a generator holds.
type Lane struct {
	Worker int
	// The lane issues only times after WindowStart and up to Ceiling.
	WindowStart, Ceiling time.Time
	// FenceIn is the time until the lane's fence, or zero if it is fenced.
	FenceIn time.Duration
}

// Counts are a generator's totals since it was opened. None ever falls.
type Counts struct {
	// Issued counts IDs, with those of a Fill that failed part of the way.
	Issued uint64
	// Exhaustions counts the ticks whose sequence was used up.
	Exhaustions uint64
	// Waits counts the times that a call had to wait, and Waited adds them up.
	Waits  uint64
	Waited time.Duration

	Claims, Renewals, RenewalFailures uint64
	// These count each [EventFenced], [EventStoreSetBack], [EventCoasting] and [EventBreak].
	Fences, SetBacks, Coasts, Breaks uint64
	// StepsBack and StepsForward count the wall clock's steps of 10 ms or more.
	StepsBack, StepsForward uint64

	// These count the calls that failed, by cause.
	RefusedFenced, RefusedClockBehind, RefusedClockAhead, RefusedLayoutEnded uint64
}

// Status reports whether the generator can issue, and much else. It does no
// I/O and uses up no ID, so it suits a readiness probe.
func (g *Generator) Status() Status {
	if g == nil || g.issuer == nil {
		return Status{Err: errNotOpened}
	}
	issuing, leasing := g.issuer.Status(), g.keeper.Report()
	n := issuing.Counts
	s := Status{
		Err: issuing.Err, Namespace: g.namespace, Identity: leasing.Identity, Node: g.node,
		Layout: Layout{issuing.Era.Layout}, Floor: ID(issuing.Era.Floor), Eras: newEras(leasing.Eras), Witness: leasing.Witnessed, TTL: leasing.TTL,
		Coasting: issuing.Coasting, CoastLag: issuing.Reserve.Lag, InHand: issuing.Reserve.IDs, Lasts: issuing.Reserve.Lasts,
		WorkerRange: Workers(leasing.Allowed.First, leasing.Allowed.Last), WorkersHeld: leasing.WorkersHeld,
		ClockBehind: issuing.Behind, ClockOffset: leasing.ClockOffset, Borrowing: issuing.Borrowing,
		Counts: Counts{
			Issued: n.Issued, Exhaustions: n.Exhaustions, Waits: n.Waits, Waited: n.Waited,
			Claims: leasing.Claims, Renewals: leasing.Renewals, RenewalFailures: leasing.RenewalFailures,
			Fences: n.Fences, SetBacks: leasing.SetBacks, Coasts: n.Coasts, Breaks: leasing.Breaks,
			StepsBack: n.StepsBack, StepsForward: n.StepsForward,
			RefusedFenced: n.RefusedFenced, RefusedClockBehind: n.RefusedClockBehind,
			RefusedClockAhead: n.RefusedClockAhead, RefusedLayoutEnded: n.RefusedLayoutEnded,
		},
	}
	for _, l := range issuing.Windows {
		lane := Lane{Worker: l.Worker, WindowStart: l.Start.Time(), Ceiling: l.Ceiling.Time(), FenceIn: max(0, l.End().Sub(issuing.Now))}
		s.Lanes, s.FenceIn = append(s.Lanes, lane), max(s.FenceIn, lane.FenceIn)
	}
	return s
}
