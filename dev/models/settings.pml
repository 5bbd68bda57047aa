/*
 * A namespace's settings, in a store and its witness. While either keeps its
 * writes, settings that have taken effect are never lost: every read that
 * begins later includes them, and no two histories are ever in effect.
 *
 * It follows Set.sync and Set.Edit in replica/sync.go, and outranks in
 * membership/resolve.go. The settings are the set of edits made so far, one
 * bit each, so the revision is the number of bits, and one descends from
 * another if it includes it. A swap compares values, which lets more succeed
 * than versions do.
 */

#define EDITS 4
#define revision(v) (((v) & 1) + ((v) >> 1 & 1) + ((v) >> 2 & 1) + ((v) >> 3 & 1))
#define includes(v, w) (((v) & (w)) == (w))

/* Store 0 is written first. */
byte stored[2];
/* The store that loses writes can go back, or forth, to any value that it has held. */
bit lossy;
int held = 1;

byte edits;
byte inEffect;

inline takeEffect() {
	assert(includes(value, owed));
	assert(includes(value, inEffect) || includes(inEffect, value));
	inEffect = inEffect | value
}

inline startOver() { seen[0] = 0; seen[1] = 0; value = 0; owed = 0; goto again }

/* A party may also die, or lose the reply. Another then starts in its place. */
inline swap(s) {
	if
	:: stored[s] == seen[s] ->
		stored[s] = value;
		seen[s] = value;
		held = held | (s == lossy -> 1 << value : 0)
	:: else -> startOver()
	fi;
	if
	:: true
	:: startOver()
	fi
}

inline lead() {
	if
#ifndef SECOND_ALWAYS_WINS
	:: includes(seen[0], seen[1]) -> value = seen[0]
#endif
#ifdef TIE_GOES_TO_FIRST
	:: revision(seen[0]) == revision(seen[1]) -> value = seen[0]
#endif
#ifdef HIGHER_REVISION_WINS
	:: revision(seen[0]) > revision(seen[1]) -> value = seen[0]
#endif
	:: else -> value = seen[1]
	fi
}

proctype party(bit first) {
	byte seen[2], value;
	byte owed; /* what was in effect when its read began */

again:
	atomic { owed = inEffect; seen[0] = stored[0] };
	atomic { seen[1] = stored[1]; lead() };
#ifndef NO_REPAIR
	if
	:: atomic { seen[0] != seen[1] ->
		/* A loss is announced in the very write that repairs the settings. */
		if
		:: edits < EDITS -> value = value | 1 << edits; edits++
		:: true
		fi;
		swap(first)
	};
		atomic { swap(1 - first) }
	:: seen[0] == seen[1]
	fi;
#endif
	atomic {
		takeEffect();
		if
		:: edits < EDITS -> value = value | 1 << edits; edits++
		:: startOver()
		fi
	};
	atomic {
		swap(first);
#ifdef ONE_STORE_IS_ENOUGH
		takeEffect();
#endif
	};
	atomic { swap(1 - first); takeEffect(); startOver() }
}

proctype loss() {
	byte v;

	do
	:: atomic {
		do
		:: held >> (v + 1) != 0 -> v++
		:: held >> v & 1 -> break
		od;
		stored[lossy] = v;
		v = 0
	}
	od
}

init {
	atomic {
		if
		:: lossy = 0
		:: lossy = 1
		fi;
		run party(0);
#ifdef ANY_ORDER
		run party(1);
#else
		run party(0);
#endif
		run loss()
	}
}
