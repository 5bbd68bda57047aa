package lease

import (
	"fmt"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/host"
)

// wasResumed reports whether another copy of this process may have the same claims.
func (k *Keeper) wasResumed() bool { return k.host.Resumes() != k.resumes }

// abandonIfResumed forgets every claim after a resume, so that new ones are made.
// It releases none, because another copy of this process may be using them.
// The issuer does not wait for this: it checks the count before each ID.
func (k *Keeper) abandonIfResumed() {
	resumes := k.host.Resumes()
	if resumes == k.resumes {
		return
	}
	for _, t := range k.claims {
		k.Issuer.Seal(t.token)
	}
	if len(k.claims) > 0 {
		k.alert(alert.Event{Kind: alert.Resumed, Worker: k.claims[0].worker, Message: fmt.Sprintf(
			"this process was resumed from a snapshot, or its clock was set ahead; "+
				"it leaves worker %d to any other copy of itself, and claims another", k.claims[0].worker)})
	}
	k.resumes, k.claims = resumes, nil
	k.self = host.Token(k.host)
	k.claimAt = k.host.Mono()
}
