/*
 * The windows of one worker, in a store and its witness. No two share a tick
 * while either store keeps its writes, nor after one has been dropped, if the
 * survivor keeps them from the moment that the drop begins.
 *
 * It follows lease/claim.go, lease/release.go, replica/sweep.go and
 * replica/driver.go, and allows more than they do. There is no clock, lease or
 * fence, so a holder may coast or be paused for ever, and a rival may claim at
 * any time. A store that loses writes may answer anything at all, which covers
 * every restore, wipe and fork.
 *
 * A swap lands only if no other has come since its read. So a holder's reads
 * and its first write are one step, and a late write is one whose reply was lost.
 */

/* Times are only compared, so two will do: a tick that two windows might share, and one before it. */
#define TICKS 2
#define NOBODY 0 /* as a token; a holder's is its number plus one */
#define raise(x, y) x = ((y) > x -> (y) : x)

typedef Record { byte token, start, ceiling };

/* Store 0 is written first. */
Record rec[2];
bit sound[2];

mtype = { Paired, Dropping, Swept };
mtype drop = Paired;
/* The store that is sound while the two are paired. */
bit leaver;
#define survivor (1 - leaver)

/* In place of versions: a holder is between its two writes, and the second would land. */
bit pending[2];
/* The settings have been edited since that holder read them, so it will not use its write. */
bit overtaken[2];

/* Sets of ticks, one bit each: each holder's window, and those issued from windows that are gone. */
byte window[2], spent;
#define upTo(t) ((1 << (t)) - 1)

inline written(s) {
	if
	:: s == 1 -> pending[0] = 0; pending[1] = 0
	:: else
	fi
}

inline anyTick(t) {
	if
	:: t = 0
	:: t = 1
	:: t = TICKS
	fi
}

/* judge: the window starts above a record's start if that has the token, else above its ceiling. */
inline read(s) {
	if
	:: !sound[s] -> anyTick(tick); raise(start, tick); tick = 0
	:: sound[s] ->
		if
		:: rec[s].token == token -> raise(start, rec[s].start)
#ifdef NO_REBASE
		:: rec[s].token != token && acked > 0
#endif
		:: else -> raise(start, rec[s].ceiling)
		fi;
		raise(asked, rec[s].ceiling)
	fi;
	raise(asked, start)
}

inline write(s) {
	if
	:: sound[s] -> rec[s].token = token; rec[s].start = start; rec[s].ceiling = asked; written(s)
	:: else
	fi
}

/* The new window joins on to the one in hand, unless there is a gap between them. */
inline open() {
	if
#ifdef ALWAYS_JOIN
	:: acked == 0 -> window[me] = upTo(asked) & ~upTo(start)
#else
	:: start > acked -> spent = spent | window[me]; window[me] = upTo(asked) & ~upTo(start)
#endif
	:: else -> window[me] = window[me] | upTo(asked) & ~upTo(acked)
	fi;
	acked = asked;
	assert((window[me] & (spent | window[1 - me])) == 0)
}

/* A release lowers the ceiling to the last tick used, wherever the token stands. It may not arrive. */
inline release(s) {
	if
	:: rec[s].token == token ->
		if
		:: true ->
			rec[s].ceiling = tick;
#ifndef RELEASE_BELOW_START
			raise(rec[s].ceiling, rec[s].start);
#endif
			written(s)
		:: true
		fi;
		/* Either way no later claim has this token. */
		rec[s].token = NOBODY;
		rec[s].start = 0
	:: else
	fi
}

proctype holder(bit me) {
	byte token = me + 1;
	byte start, asked, acked; /* as in a claim */
	byte tick;

	do
	:: atomic { !pending[me] && asked == 0 ->
		asked = acked;
		read(0);
		read(1);
		if
		:: asked < TICKS -> asked++
		:: true
		fi;
		write(0);
#ifdef ONE_STORE_IS_ENOUGH
		open();
#endif
		pending[me] = 1;
		overtaken[me] = 0
	}
	:: atomic { pending[me] && !overtaken[me] -> write(1); open(); pending[me] = 0; asked = 0 }
	/* The second reply is lost, or the write is, or the settings have changed. */
	:: atomic { pending[me] -> write(1); pending[me] = 0; asked = 0 }
	:: atomic { pending[me] || asked > 0 -> pending[me] = 0; asked = 0 }
	/* It stops or crashes, having issued up to some tick, and a new claim takes its place. */
	:: atomic { !pending[me] && asked == 0 ->
		anyTick(tick);
		tick = (tick < acked -> tick : acked);
		spent = spent | window[me] & upTo(tick);
		release(0);
		release(1);
		window[me] = 0; start = 0; acked = 0; tick = 0
	}
	od
}

inline anyRecord(r) {
	if
	:: r.token = NOBODY
	:: r.token = 1; anyTick(r.start)
	:: r.token = 2; anyTick(r.start)
	fi;
	anyTick(r.ceiling);
	raise(r.ceiling, r.start)
}

inline clear(r) { r.token = NOBODY; r.start = 0; r.ceiling = 0 }

/* raisedWorker: a record takes the higher ceiling, and loses its token or starts above the other's windows. */
inline merge(from, s) {
	if
#ifdef MERGE_KEEPS_START
	:: rec[s].ceiling < from.ceiling -> clear(rec[s])
#else
#ifdef COPY_HAS_TOKEN
	:: rec[s].ceiling < from.ceiling -> rec[s].token = from.token; rec[s].start = from.start
#endif
	:: rec[s].token != NOBODY -> raise(rec[s].start, (rec[s].token == from.token -> from.start : from.ceiling))
	:: rec[s].token != NOBODY -> rec[s].token = NOBODY; rec[s].start = 0
#endif
	:: else
	fi;
	raise(rec[s].ceiling, from.ceiling);
	written(s)
}

/* A dropped store counts as one that loses writes: whether holders still ask it is then all the same. */
inline forget() { sound[leaver] = 0; clear(rec[leaver]); leaver = survivor; drop = Paired }

proctype operator() {
	Record other;

	do
	/* A refill copies from the store that loses writes. */
	:: atomic { drop == Paired -> anyRecord(other); merge(other, leaver); clear(other) }
	/* To drop that store is such a refill, so the one to drop here is the sound one. */
	:: atomic { drop == Paired ->
		drop = Dropping;
		anyRecord(rec[survivor]);
		sound[survivor] = 1;
#ifndef NO_CONFIRM
		overtaken[0] = pending[0];
		overtaken[1] = pending[1];
#endif
		written(survivor)
	}
#ifdef DROP_BEFORE_MERGE
	:: atomic { drop == Dropping -> forget() }
#endif
	/* Holders go on between the sweep and the commit. */
	:: atomic { drop == Dropping -> merge(rec[leaver], survivor); drop = Swept }
	:: atomic { drop == Swept -> forget() }
	od
}

init {
	atomic {
		sound[leaver] = 1;
		run holder(0);
		run holder(1);
		run operator()
	}
}
