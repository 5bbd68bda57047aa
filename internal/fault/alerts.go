package fault

// Kind names an alert.
type Kind string

// The kinds of alert.
const (
	Fenced        Kind = "fenced"
	ClockBehind   Kind = "clock_behind"
	Borrowing     Kind = "borrowing"
	ClockAhead    Kind = "clock_ahead"
	LayoutEnding  Kind = "layout_ending"
	LayoutEnded   Kind = "layout_ended"
	RenewalFailed Kind = "renewal_failed"
	WorkerLost    Kind = "worker_lost"
	StoreSetBack  Kind = "store_set_back"
	RecordSkipped Kind = "record_skipped"
	Recovered     Kind = "recovered"
)

// NoWorker is the Worker of an alert that concerns none in particular.
const NoWorker = -1

// Alert is something that an operator should know.
type Alert struct {
	Kind    Kind
	Worker  int
	Message string
	Err     error
}

// New returns the alert for an error.
func New(kind Kind, worker int, err error) Alert {
	return Alert{Kind: kind, Worker: worker, Message: err.Error(), Err: err}
}
