package namespace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// answer is what one store said of the namespace's record.
type answer struct {
	asked bool
	err   error
	reply store.GetResult
	record.Namespace
}

func (a answer) found() bool { return a.asked && a.err == nil && a.reply.Entry.Version != "" }

// lone reports a record that names no stores: the witness has not finished joining
// it, or it has lost that.
func (a answer) lone() bool { return a.found() && len(a.Stores) == 0 }

// memory is what a guard has seen of its namespace.
type memory struct {
	// settings are zero before the first read.
	settings      record.Settings
	ids, lineages [2]string
}

// plan is what a read must do before its settings may be used.
type plan struct {
	settings record.Settings
	order    []int
	ids      [2]string
	// rewrite says that some store lacks the settings. They are then written to
	// all, in order, so that the second store holds only what the first has
	// acknowledged.
	rewrite bool
	// again says that the plan is only a first step.
	again bool
	// joins says that the plan gives the namespace its witness.
	joins bool
	// loss says what a store has lost, if it has.
	loss string
}

// ErrMendable marks trouble between two stores that another process or an
// operator can mend. Until then it is an outage.
var ErrMendable = errs.KindOf(errs.ErrWitness, errs.ErrWitness.Error())

// reconcile decides which settings hold. It does no I/O.
func (m memory) reconcile(answers [2]answer, opt Options) (plan, error) {
	for side, a := range answers {
		other := answers[1-side]
		if !a.asked || other.asked && !m.outlives(side, answers) {
			continue
		}
		if other.asked && m.outlives(1-side, answers) {
			return plan{}, fmt.Errorf("%w: each of the two stores of namespace %q has dropped the other; name only the one to keep", errs.ErrWitness, opt.Name)
		}
		return m.alone(side, a, opt)
	}
	for side, a := range answers {
		if other := answers[1-side]; a.err != nil && other.found() && !other.Paired() && len(other.Dropped) > 0 {
			return plan{}, fmt.Errorf("%w; if that store has been dropped, start without it", a.err)
		} else if a.err != nil {
			return plan{}, a.err
		}
	}
	return m.together(answers, opt)
}

// outlives reports whether one side's record says that the other side has been dropped.
func (m memory) outlives(side int, answers [2]answer) bool {
	a, other := answers[side], answers[1-side]
	if !a.found() || a.Leaving() || len(a.Dropped) == 0 || m.settings.Identity != "" && a.Identity != m.settings.Identity {
		return false
	}
	// A store that has never answered may be a later witness, which this one has forgotten.
	return slices.Contains(a.Dropped, cmp.Or(other.Store, m.ids[1-side]))
}

func (m memory) alone(side int, a answer, opt Options) (plan, error) {
	known := m.settings
	switch {
	case a.err != nil:
		return plan{}, a.err
	case !a.found():
		return plan{}, m.missing(opt.Name)
	case known.Identity != "" && a.Identity != known.Identity:
		return plan{}, lost(opt.Name, "has been replaced by another")
	case a.Leaving() && !opt.ReadOnly:
		return plan{}, left(opt.Name)
	case a.Required && !opt.ReadOnly && !opt.Solo:
		return plan{}, fmt.Errorf("%w: namespace %q requires its witness; name both stores (--witness, or firn.WithWitness)", errs.ErrWitness, opt.Name)
	}
	p := plan{settings: a.Settings, order: []int{side}}
	p.ids[side] = a.Store
	switch {
	case m.isBehind(a):
		p.settings, p.rewrite, p.loss = known, true, fmt.Sprintf("the record of namespace %q in %s was older than one seen before", opt.Name, sideName(side))
		p.ids[side] = cmp.Or(a.Store, m.ids[side])
	case known.Identity != "" && a.Last().Floor < known.Last().Floor:
		return plan{}, lost(opt.Name, "has been changed to a lower floor")
	}
	return p, nil
}

// isBehind reports whether a record is older than what has been seen.
func (m memory) isBehind(a answer) bool {
	switch floor, known := a.Last().Floor, m.settings; {
	case a.Revision >= known.Revision || floor > known.Last().Floor || len(a.Stores) > 0 && len(known.Stores) == 0:
		return false
	case a.Revision == 0: // The first release may have written it.
		return known.ExcludesFirstRelease() || floor < known.Last().Floor
	}
	return true
}

func (m memory) missing(name string) error {
	if m.settings.Identity != "" {
		return lost(name, "is missing")
	}
	return fmt.Errorf("%w: %q has not been used in this store", errs.ErrNoNamespace, name)
}

func left(name string) error {
	return fmt.Errorf("%w: namespace %q has left this store; name the store that it moved to", errs.ErrWitness, name)
}

// lost is the error that stops a process until its own namespace is back.
// Another one is another ID space, and joining it is for an operator to decide.
func lost(name, how string) error {
	return fmt.Errorf("%w: the record of namespace %q %s; put the record back, or raise the floor above every ID issued and restart this process",
		errs.ErrSetBack, name, how)
}

func (m memory) together(answers [2]answer, opt Options) (plan, error) {
	a, b := answers[0], answers[1]
	switch {
	case !a.found() && !b.found():
		return plan{}, m.missing(opt.Name)
	case a.found() && b.found() && a.Identity != b.Identity:
		return plan{}, fmt.Errorf("%w: the store and the witness each have a namespace %q of their own, %s and %s, which are two ID spaces; a new witness must not have the namespace yet",
			errs.ErrWitness, opt.Name, a.Identity, b.Identity)
	case a.Store != "" && a.Store == b.Store:
		return plan{}, fmt.Errorf("%w: the witness is the store itself, or a copy of it; name a store in another failure domain that does not have namespace %q yet", errs.ErrWitness, opt.Name)
	case m.settings.Identity != "" && cmp.Or(a.Identity, b.Identity) != m.settings.Identity:
		return plan{}, lost(opt.Name, "has been replaced by another")
	}
	lead := leader(answers)
	p := plan{settings: answers[lead].Settings, ids: [2]string{a.Store, b.Store}, order: []int{0, 1}}
	if m.isBehind(answers[lead]) || m.settings.Paired() && len(p.settings.Stores) == 0 {
		p.settings = m.settings
	}
	if a.Paired() && b.Paired() && a.Revision == b.Revision && a.Revision == p.settings.Revision {
		p.settings.Native = a.Native && b.Native // Taking that back costs no revision, so it must win a tie.
	}
	for side, a := range answers {
		if !a.lone() || len(p.settings.Stores) == 0 {
			continue
		}
		var err error
		if p.settings, err = absorb(p.settings, a.Settings); err != nil {
			return plan{}, fmt.Errorf("%w: namespace %q was changed in %s alone, after that had lost its witness: %w; keep one of the two with `firn witness drop --force`",
				errs.ErrWitness, opt.Name, sideName(side), err)
		}
	}
	for side, id := range p.ids {
		// A drop's last edit may have reached only the store that it drops.
		if survivor := answers[1-side]; slices.Contains(p.settings.Dropped, id) && !p.settings.Paired() {
			if !survivor.found() {
				return plan{}, fmt.Errorf("%w: namespace %q has moved, and %s does not have it", ErrMendable, opt.Name, sideName(1-side))
			}
			if survivor.Store != "" && survivor.Store != p.settings.Stores[0] {
				return plan{}, left(opt.Name)
			}
			p.order, p.rewrite, p.ids[1-side] = []int{1 - side}, true, p.settings.Stores[0]
			if survivor.Dropping != id {
				p.loss = fmt.Sprintf("the record of namespace %q in %s was from before the other store was dropped", opt.Name, sideName(1-side))
			}
			return p, nil
		}
	}
	switch {
	case !p.settings.Paired() && opt.ReadOnly:
		return p, nil
	case !p.settings.Paired():
		return join(p, lead, opt.Host), nil
	}
	if err := m.identify(&p, answers, opt); err != nil {
		return plan{}, err
	}
	if p.ids[1] == p.settings.Stores[0] {
		p.order = []int{1, 0}
	}
	for side, a := range answers {
		p.rewrite = p.rewrite || !a.found() || !a.Equal(p.settings)
		if !a.found() || m.isBehind(a) {
			p.loss = fmt.Sprintf("the record of namespace %q in %s was missing or older than one seen before", opt.Name, sideName(side))
		}
	}
	return p, nil
}

// absorb takes into a witnessed namespace's settings a change that was made in a
// record that names no stores. Such a change shows as a higher floor.
func absorb(s, lone record.Settings) (record.Settings, error) {
	changed, last := lone.Last(), s.Last()
	switch {
	case lone.ExcludesFirstRelease() && lone.Revision >= s.Revision: // Joining took one revision.
		return s, errors.New("it has reservations, eras or a retirement that the other lacks")
	case changed.Floor <= last.Floor:
		return s, nil
	case !s.ExcludesFirstRelease():
		s.Eras = lone.Eras
	case changed.Layout != last.Layout:
		return s, fmt.Errorf("it has %s, and the other has %s", changed.Layout.Describe(), last.Layout.Describe())
	default:
		s = s.Clone()
		s.Eras[len(s.Eras)-1].Floor = changed.Floor
	}
	s.Revision++
	return s, nil
}

// leader returns the side whose settings hold: the one with the higher
// revision, or in a tie the one that is written second. Settings are edited
// only while both stores agree, and take effect only after the second write.
// So if the two differ in one revision, the first store's never took effect.
func leader(answers [2]answer) int {
	a, b := answers[0], answers[1]
	var preferB bool
	switch {
	case !a.found() || !b.found():
		preferB = b.found()
	case (len(a.Stores) == 0) != (len(b.Stores) == 0):
		// The other is from before the witness joined, or the first release has stripped it.
		preferB = len(b.Stores) > 0
	case a.Revision != b.Revision:
		preferB = b.Revision > a.Revision
	case a.Paired() && a.Store != "":
		preferB = a.Stores[0] == a.Store
	case b.Paired() && b.Store != "":
		preferB = b.Stores[1] == b.Store
	default:
		preferB = b.Last().Floor > a.Last().Floor
	}
	if preferB {
		return 1
	}
	return 0
}

// join gives a namespace its witness. The newcomer is written first, so that a
// namespace never names a store that has not had it.
func join(p plan, lead int, h host.Host) plan {
	if p.ids[lead] == "" {
		// Reading this ID back from the other side shows one store under two names.
		p.ids[lead], p.order, p.again = host.Token(h), []int{lead}, true
		return p
	}
	newcomer := 1 - lead
	p.ids[newcomer], p.order, p.rewrite = cmp.Or(p.ids[newcomer], host.Token(h)), []int{newcomer, lead}, true
	p.settings.Stores = []string{p.ids[newcomer], p.ids[lead]}
	p.settings.Revision++
	p.joins = true
	return p
}

// identify checks that the two stores are those that the namespace names.
func (m memory) identify(p *plan, answers [2]answer, opt Options) error {
	stores := p.settings.Stores
	for side, a := range answers {
		if slices.Contains(stores, a.Store) {
			continue
		}
		at := slices.Index(stores, cmp.Or(p.ids[1-side], m.ids[1-side]))
		switch known := at >= 0 && (m.ids[side] == stores[1-at] || opt.Refill); {
		case slices.Contains(p.settings.Dropped, a.Store):
			return left(opt.Name)
		case known, at >= 0 && a.Store == "" && (a.found() || opt.ReadOnly): // A record without an ID is from before the joining.
			p.ids[side] = stores[1-at]
		case !a.found():
			return fmt.Errorf("%w: %s is empty, but namespace %q has had two stores; if it is the right one, a running process refills it, or `firn recover` does",
				ErrMendable, sideName(side), opt.Name)
		default:
			return fmt.Errorf("%w: %s is not one of the two stores of namespace %q; name those, or drop one with `firn witness drop`", errs.ErrWitness, sideName(side), opt.Name)
		}
	}
	return nil
}

// Ends reports whether an error of Read means that windows already won must no
// longer be used. Any other is an outage.
func (g *Guard) Ends(err error) bool {
	return errors.Is(err, errs.ErrSetBack) || !g.HasWitness() && (errors.Is(err, errs.ErrBadRecord) || errors.Is(err, errs.ErrWitness))
}
