/*
 * One counter, while its namespace gains, refills and loses stores. No number is
 * used twice: neither after a loss that the other member makes up for, nor after
 * one that is noticed and recovered from with the truth.
 *
 * It follows block/lease.go, replica/sweep.go, replica/driver.go and the
 * transitions in membership. Every step of the operator may come arbitrarily
 * late. So may those of one process, or of a rival that finishes whatever is
 * pending. An edit reaches both members at once, which settings.pml justifies.
 */

#define ATTEMPTS 2
#define QUICK 3
#define EDITS 6
#define max(a, b) ((a) > (b) -> (a) : (b))
#define bitOf(s) (1 << (s))
#define BOTH 3

mtype = { None, Level, Drop0, Drop1 };
/* The stories, one of which each run tells. */
mtype = { Move, Rejoin, Refill, Disaster };
mtype story;

/* The settings of each revision. members and behind are sets of stores.
   losses is how many there had been, which only the check of the promise reads. */
typedef Settings { byte members, behind, losses; mtype pending; bit broken };
Settings at[EDITS + 1];
byte latest;

/* token is the attempt that leased the numbers above from, or zero. */
typedef Store { byte revision, ceiling, token, from };
Store store[2], backup;
/* The store that has a backup, as a set. */
byte backedUp;
/* The stores whose lineage has changed, and those that hold every number used. */
byte restored, whole;
byte losses, attempts;
byte used; /* a set of numbers */
/* In place of versions: whether the slow process's swap on each store would still land. */
bit current[2];

#define isMember(r, s) (at[r].members & bitOf(s))
#define inMember(s, field) (isMember(known, s) -> store[s].field : 0)
#define leaving(r) (at[r].pending == Drop0 -> 1 : (at[r].pending == Drop1 -> 2 : 0))

inline copy(to, r) { to.revision = r.revision; to.ceiling = r.ceiling; to.token = r.token; to.from = r.from }

/* An edit begins as a copy of the revision known, and is then written to its members. */
inline beginEdit() {
	latest++;
	at[latest].members = at[known].members;
	at[latest].behind = at[known].behind;
	at[latest].losses = losses;
	at[latest].pending = at[known].pending;
	at[latest].broken = at[known].broken
}

inline writeEdit() {
	store[0].revision = (isMember(latest, 0) -> latest : store[0].revision);
	store[1].revision = (isMember(latest, 1) -> latest : store[1].revision);
	known = latest
}

/* Set.Sync. A member that is restored or behind the other is announced, or is a break. */
inline sync() {
#ifdef MEMBERS_ONLY
	known = max(inMember(0, revision), inMember(1, revision));
#else
	known = max(store[0].revision, store[1].revision);
#endif
	lost = at[known].members & (restored | (store[0].revision < known) | (store[1].revision < known) << 1);
	if
	:: lost ->
		if
		:: latest == EDITS -> goto end
		:: else
		fi;
		beginEdit();
		at[latest].behind = at[latest].behind | lost;
		at[latest].pending = (at[latest].pending == None -> Level : at[latest].pending);
		at[latest].broken = at[latest].broken || !(at[latest].members & ~at[latest].behind & ~leaving(latest));
		restored = restored & ~lost;
		lost = 0;
		writeEdit()
	:: else
	fi
}

inline read(s) {
	top = max(top, inMember(s, ceiling));
	/* A process may use again a lease of its own that it never confirmed. */
	from = max(from, (mine & bitOf(store[s].token) -> inMember(s, from) : inMember(s, ceiling)))
}

inline write(s) {
	if
	:: isMember(before, s) -> store[s].ceiling = max(top, from + 1); store[s].token = token; store[s].from = from; current[s] = 0
	:: else
	fi
}

inline use() { assert(!(used & bitOf(from))); used = used | bitOf(from) }

/* A process that may be late for each step of a lease. */
proctype slow() {
	byte known, lost, before, top, from, token;
	byte mine; /* the tokens of its writes that were never used */

next:
end_idle:
	atomic {
		attempts < ATTEMPTS;
		sync();
		if
		:: at[known].broken -> known = 0; goto next
		:: else
		fi;
		attempts++; token = attempts; before = known;
		read(0); read(1);
		current[0] = 1; current[1] = 1; known = 0;
		mine = mine | bitOf(token)
	};
	atomic { if :: current[0] || !isMember(before, 0) -> write(0) :: else -> goto forget fi };
	atomic { if :: current[1] || !isMember(before, 1) -> write(1) :: else -> goto forget fi };
	atomic {
		sync();
		if
#ifndef NO_CONFIRM
		:: known != before
#endif
		:: else -> use(); mine = 0
		fi;
forget:		known = 0; before = 0; top = 0; from = 0; token = 0; current[0] = 0; current[1] = 0;
		goto next
	};
end:	skip
}

/* Another process, whose one lease meets nothing between its steps. */
proctype quick() {
	byte known, lost, before, top, from, token, mine;

	atomic {
		sync();
		if
		:: at[known].broken
		:: else -> token = QUICK; before = known; read(0); read(1); write(0); write(1); use()
		fi;
end:		known = 0; before = 0; top = 0; from = 0; token = 0; lost = 0
	}
}

/* RaiseCounter. A lease stays only where no other member has given its numbers away. */
inline raise(s) {
	if
	:: isMember(before, s) && store[s].ceiling < top -> store[s].ceiling = top; store[s].token = 0; store[s].from = 0; current[s] = 0
	:: isMember(before, s) && store[s].ceiling >= top && store[s].token && store[s].token != token && store[s].from < top ->
		store[s].token = 0; store[s].from = 0; current[s] = 0
	:: else
	fi
}

/* The sweep and the commit of the change that is pending in the revision known. */
inline finish() {
	atomic {
		before = known;
		top = max(inMember(0, ceiling), inMember(1, ceiling));
		token = (at[known].members == BOTH && store[0].token == store[1].token -> store[0].token : 0);
		/* A recovery is told the highest number in use. */
		if
		:: at[known].broken -> top = max(top, (used >= 4 -> 3 : (used >= 2 -> 2 : used))); token = 0
		:: else
		fi
	};
#ifndef NO_SWEEP
	atomic { raise(0); raise(1) };
#endif
	atomic {
		sync();
		if
#ifdef STALE_COMMIT
		:: at[known].pending != None && latest < EDITS ->
#else
		:: known == before && latest < EDITS ->
#endif
			beginEdit();
			at[latest].members = at[latest].members & ~leaving(known);
			at[latest].behind = 0; at[latest].pending = None; at[latest].broken = 0;
			writeEdit();
			/* A change makes up only for the losses before its announcement. */
			whole = (at[before].losses == losses -> at[known].members : whole & at[known].members)
		:: else
		fi;
		known = 0; before = 0; top = 0; token = 0
	}
}

inline announce(change, stores) {
	atomic {
		sync();
		if
		:: latest == EDITS || at[known].pending != None || (at[known].members == BOTH) != (stores == 0) -> goto end
		:: else
		fi;
		beginEdit();
		at[latest].pending = change;
		at[latest].members = at[latest].members | stores;
		at[latest].behind = stores;
		writeEdit()
	};
	finish()
}

proctype operator() {
	byte known, lost, before, top, token;

	if
	:: story == Move -> announce(Level, 2); announce(Drop0, 0)
	:: story == Rejoin -> announce(Drop1, 0); announce(Level, 2)
#ifdef QUIET_REFILL
	:: story == Refill ->
		atomic { sync(); top = max(store[0].ceiling, store[1].ceiling); before = known; raise(0); raise(1); whole = BOTH }
#else
	:: story == Refill -> announce(Level, 0)
#endif
	:: story == Disaster ->
		/* Store 1 dies, store 0 goes back with no sign, and the operator keeps it. */
		atomic {
			if
			:: backedUp != 1 || latest == EDITS -> goto end
			:: else
			fi;
			copy(store[0], backup); current[0] = 0; backedUp = 0; losses = 2; whole = 0;
			known = store[0].revision;
			beginEdit();
			at[latest].members = 1; at[latest].behind = 0; at[latest].pending = Level;
#ifndef FORCE_WITHOUT_BREAK
			at[latest].broken = 1;
#endif
			writeEdit()
		}
	fi;
end:	known = 0
}

/* A running process that refills in the background, or an operator who recovers. */
inline finishWhatIsPending() {
	atomic { sync(); if :: at[known].pending == None -> goto end :: else fi };
	finish()
}

proctype slowFinisher() {
	byte known, lost, before, top, token;

	finishWhatIsPending();
end:	known = 0
}

proctype quickFinisher() {
	byte known, lost, before, top, token;

	atomic { finishWhatIsPending(); end: known = 0 }
}

#define inForce max(store[0].revision, store[1].revision)
#define covered(s) (whole & ~bitOf(s) & ~leaving(inForce))

inline restore(s) {
	copy(store[s], backup); current[s] = 0; backedUp = 0; losses++; whole = whole & ~bitOf(s);
	backup.revision = 0; backup.ceiling = 0; backup.token = 0; backup.from = 0
}

proctype loss() {
	byte s;

end:	do
	:: atomic { !backedUp && losses < (story == Refill -> 2 : 1) ->
		if
		:: s = 0
		:: story != Disaster -> s = 1
		fi;
		backedUp = bitOf(s); copy(backup, store[s])
	}
	/* With no sign, a loss is within the promise only while the other member has everything. */
	:: atomic { backedUp && story != Disaster && covered(s) -> restore(s) }
	:: atomic { backedUp && story != Disaster && (covered(s) || losses == 0) -> restore(s); restored = restored | bitOf(s) }
	od
}

init {
	atomic {
		if
		:: story = Move
		:: story = Rejoin
		:: story = Refill
		:: story = Disaster
		fi;
		at[0].members = (story == Move -> 1 : BOTH);
		at[0].pending = None;
		whole = at[0].members;
		/* With both slow at once, the states are too many. */
		if
		:: run slow(); run quickFinisher()
		:: run quick(); run slowFinisher()
		fi;
		run quick();
		run operator();
		run loss()
	}
}
