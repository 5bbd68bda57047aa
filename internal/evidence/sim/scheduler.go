package sim

import (
	"context"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/host"
)

const (
	never = time.Duration(1<<63 - 1)
	// maxStepsAtOnce is far above what sound code does while no time passes.
	maxStepsAtOnce = 50_000
)

// scheduler runs one task at a time, and jumps to the next instant at which
// anything can happen.
type scheduler struct {
	now time.Duration
	// tasks is in the order in which they began to wait, as a channel serves them.
	tasks   []*task
	running *task
	// events is sorted by time.
	events      []event
	stepsAtOnce int
	runnable    []*task
	spare       []*thread
}

type event struct {
	at time.Duration
	do func()
}

// task is a goroutine of a simulated process.
type task struct {
	process *process
	// parent is the task of the same process that started it, if one did.
	parent *task
	// body is nil once the task has begun, and thread is nil until then.
	body   func()
	thread *thread
	dead   bool

	// A waiting task wakes on signal, at until, or when ctx ends.
	ctx    context.Context
	signal <-chan struct{}
	until  host.Mono

	awake, received bool
	// excused adds up the time for which the task was kept from running.
	excused time.Duration
}

// killed unwinds the stack of a task whose process has ended.
type killed struct{}

func (s *scheduler) after(delay time.Duration, do func()) {
	e := event{s.now + delay, do}
	at := len(s.events)
	for at > 0 && s.events[at-1].at > e.at {
		at--
	}
	s.events = slices.Insert(s.events, at, e)
}

func (s *scheduler) spawn(p *process, body func()) {
	t := &task{process: p, body: body, awake: true}
	if s.running != nil && s.running.process == p {
		t.parent = s.running
	}
	s.tasks = append(s.tasks, t)
}

// thread is a coroutine that runs one task after another, since growing a new
// stack for each would take much of a run's time.
type thread struct {
	body func()
	// next runs the task until it waits, or with true until it has ended.
	next  func() (ended, _ bool)
	stop  func()
	yield func(ended bool) bool
}

func newThread() *thread {
	th := new(thread)
	th.next, th.stop = iter.Pull(func(yield func(bool) bool) {
		for th.yield = yield; ; {
			if th.runBody(); !yield(true) {
				return
			}
		}
	})
	return th
}

func (th *thread) runBody() {
	defer func() {
		if r := recover(); r != nil && r != (killed{}) {
			// The panic comes up again in the scheduler, whose stack says nothing.
			panic(fmt.Sprintf("%v\n%s", r, debug.Stack()))
		}
	}()
	th.body()
}

// resume runs a task until it waits, and reports whether it has ended instead.
func (s *scheduler) resume(t *task) bool {
	if t.thread == nil {
		if len(s.spare) == 0 {
			s.spare = append(s.spare, newThread())
		}
		t.thread, s.spare = s.spare[len(s.spare)-1], s.spare[:len(s.spare)-1]
		t.thread.body, t.body = t.body, nil
	}
	// An operator's task may be ending another process.
	outer := s.running
	s.running = t
	ended, _ := t.thread.next()
	s.running = outer
	if ended {
		s.spare = append(s.spare, t.thread)
	}
	return ended
}

// block suspends the running task, and reports whether it received from signal.
func (s *scheduler) block(ctx context.Context, signal <-chan struct{}, until host.Mono) bool {
	t := s.running
	if deadline, ok := ctx.(*deadlineCtx); ok {
		until = min(until, deadline.at)
	}
	t.ctx, t.signal, t.until, t.awake, t.received = ctx, signal, until, false, false
	if t.dead || !t.thread.yield(false) || t.dead {
		panic(killed{})
	}
	return t.received
}

// poll wakes t if it can.
func (t *task) poll() {
	select {
	case <-t.signal:
		t.awake, t.received = true, true
	default:
		t.awake = t.process.node.clock.mono() >= t.until || t.ctx.Err() != nil
	}
}

// nextInstant returns the time of the first event or timer.
func (w *world) nextInstant() time.Duration {
	next := w.events[0].at // The run ends before its last event has passed.
	for _, t := range w.tasks {
		if n := t.process.node; !n.paused {
			next = min(next, n.clock.when(t.until))
		}
	}
	return next
}

// step runs one event or one task, or moves time on.
func (w *world) step() {
	w.spin()
	if len(w.events) > 0 && w.events[0].at <= w.now {
		do := w.events[0].do
		w.events = w.events[1:]
		do()
		return
	}
	w.runnable = w.runnable[:0]
	for _, t := range w.tasks {
		if t.process.node.paused {
			continue
		}
		if !t.awake {
			t.poll()
		}
		if t.awake {
			w.runnable = append(w.runnable, t)
		}
	}
	if len(w.runnable) == 0 {
		w.now, w.stepsAtOnce = w.nextInstant(), 0
		return
	}
	t := oneOf(w, w.runnable...)
	at := slices.Index(w.tasks, t)
	if w.tasks = slices.Delete(w.tasks, at, at+1); !w.resume(t) {
		w.tasks = append(w.tasks, t)
	}
}

// spin counts work done at one instant, and reports whether there is too much.
func (w *world) spin() bool {
	if w.stepsAtOnce++; w.stepsAtOnce <= maxStepsAtOnce {
		return false
	}
	w.fail(Spinning, "%d steps with no time passing", maxStepsAtOnce)
	return true
}

// kill ends the tasks of a process wherever they stand.
func (s *scheduler) kill(p *process) {
	p.dead = true
	s.killWhere(func(t *task) bool { return t.process == p })
}

func (s *scheduler) killAll() {
	s.killWhere(func(*task) bool { return true })
	for _, th := range s.spare {
		th.stop()
	}
}

func (s *scheduler) killWhere(doomed func(*task) bool) {
	// Unwinding runs deferred calls, which may start tasks of their own.
	for at := slices.IndexFunc(s.tasks, doomed); at >= 0; at = slices.IndexFunc(s.tasks, doomed) {
		t := s.tasks[at]
		s.tasks = slices.Delete(s.tasks, at, at+1)
		if t.dead, t.process.dead = true, true; t.thread != nil {
			s.resume(t)
		}
	}
}
