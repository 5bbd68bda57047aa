/*
 * A live change of layout. No window of the old layout reaches beyond the
 * confirmed cut-over, above which the new one begins. And a changer that dies
 * stops nobody: no holder is left waiting for it.
 *
 * It follows admin/live.go, lease/confirm.go and afterCheck in lease/claim.go.
 * Two changers run at once, and their clocks may say anything. The settings
 * are one record, which settings.pml justifies for two stores.
 */

#define TICKS 3
#define NONE 0
#define raise(x, y) x = ((y) > x -> (y) : x)

byte proposal, proposedAt; /* the pending change: its revision, and its time */
byte cut;                  /* NONE until a change is confirmed */
/* In place of generations: the settings have changed since a holder read them. */
bit stale[2];

byte ceiling[2];
/* The last tick of each holder's window in the old layout. */
byte oldUntil[2];

inline check() { assert(cut == NONE || oldUntil[0] <= cut && oldUntil[1] <= cut) }

inline propose(token, at) { proposal = token; proposedAt = at; stale[0] = 1; stale[1] = 1 }

inline open(until) {
	oldUntil[me] = (until != NONE && until < ceiling[me] -> until : ceiling[me]);
	check()
}

active [2] proctype holder() {
	bit me = _pid;
	byte inTheWay;

renew:
	atomic {
		if
		:: ceiling[me] < TICKS -> ceiling[me]++
		:: true
		fi;
#ifdef USE_BEFORE_READING
		open((stale[me] -> NONE : cut));
#endif
	};
confirm:
	atomic {
		if
#ifndef IGNORE_PROPOSAL
		:: proposal != NONE && ceiling[me] > proposedAt -> inTheWay = proposal; goto withdraw
#endif
		:: else
		fi;
		if
		:: stale[me] -> stale[me] = 0; goto renew
		:: else -> open(cut)
		fi
	};
	atomic {
		if
		:: goto renew
		/* It releases, having issued up to some tick. */
		:: do
			:: oldUntil[me] > 0 -> oldUntil[me]--
			:: break
			od;
			ceiling[me] = oldUntil[me];
			goto stopped
		fi
	};
withdraw:
	atomic {
#ifdef NO_WITHDRAWAL
		proposal != inTheWay;
#endif
		if
		:: proposal == inTheWay -> propose(NONE, 0)
		:: else
		fi;
		inTheWay = NONE;
#ifdef NO_READ_AFTER_WITHDRAWAL
		open(NONE);
#endif
		goto confirm
	};
stopped:
	skip
}

inline list() {
#ifdef CUT_AT_PROPOSED_TIME
	skip
#else
	raise(planned, ceiling[0]);
	raise(planned, ceiling[1])
#endif
}

active [2] proctype changer() {
	byte planned;

#ifdef LIST_BEFORE_PROPOSING
	list();
#endif
end:
	atomic { cut == NONE ->
		if
		:: propose(_pid, 1)
		:: propose(_pid, 2)
		fi;
		raise(planned, proposedAt)
	};
#ifndef LIST_BEFORE_PROPOSING
	list();
#endif
	atomic {
		if
		:: proposal == _pid -> cut = planned; propose(NONE, 0)
#ifdef CONFIRM_AFTER_WITHDRAWAL
		:: proposal == NONE && cut == NONE -> cut = planned; propose(NONE, 0)
#endif
		:: true /* It is overtaken, or it dies. */
		fi;
		check();
		planned = 0
	}
}
