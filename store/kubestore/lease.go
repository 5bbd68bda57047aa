package kubestore

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/firnid/firn/store"
)

// These names, like the results of leaseName and parentHash, are a stored format.
const (
	manager         = "firn"
	managedByLabel  = "app.kubernetes.io/managed-by"
	parentLabel     = "firn/parent"
	keyAnnotation   = "firn/key"
	valueAnnotation = "firn/value"
	// writeAnnotation differs in every write, because an update that changes
	// nothing keeps its resource version and its time.
	writeAnnotation = "firn/write"
)

// leaseName maps keys one-to-one onto object names: "firn.default.workers.17"
// where the key allows it, and otherwise a likeness of the key with its hash.
func leaseName(key string) string {
	segments := strings.Split(key, "/")
	for _, s := range segments {
		if strings.Contains(s, "_") || strings.HasPrefix(s, "-") || strings.HasSuffix(s, "-") {
			return "firn-" + strings.NewReplacer("/", "-", "_", "-").Replace(key) + "-" + hash(key)
		}
	}
	return "firn." + strings.Join(segments, ".")
}

// parentHash stands for all of a key or prefix up to its last slash, which may
// be too long for a label.
func parentHash(key string) string { return hash(key[:strings.LastIndexByte(key, '/')+1]) }

func hash(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:16])
}

// versionOf includes the write's random name, because a restored cluster uses
// resource versions again.
func versionOf(l *coordinationv1.Lease) store.Version {
	return store.Version(string(l.UID) + "/" + l.ResourceVersion + "/" + l.Annotations[writeAnnotation])
}

// inherit makes l an update of old that keeps what others have put there:
// labels, annotations, finalizers and owners. The UID and the resource version
// come along as the update's preconditions.
func inherit(l, old *coordinationv1.Lease) {
	meta := old.ObjectMeta
	meta.Labels = labels.Merge(old.Labels, l.Labels)
	meta.Annotations = labels.Merge(old.Annotations, l.Annotations)
	meta.ManagedFields = nil // the server keeps its own
	l.ObjectMeta = meta
}

// newLease returns the object that a swap writes, without its preconditions.
func newLease(req store.SwapRequest) *coordinationv1.Lease {
	l := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Name:   leaseName(req.Key),
		Labels: map[string]string{managedByLabel: manager, parentLabel: parentHash(req.Key)},
		Annotations: map[string]string{
			keyAnnotation:   req.Key,
			valueAnnotation: string(req.Value),
			writeAnnotation: rand.Text(),
		},
	}}
	if req.TTL > 0 {
		seconds := min((req.TTL-1)/time.Second+1, math.MaxInt32)
		l.Spec = coordinationv1.LeaseSpec{
			HolderIdentity:       new(manager),
			LeaseDurationSeconds: new(int32(seconds)),
			RenewTime:            new(metav1.NowMicro()),
		}
	}
	return l
}

// entryOf reads a Lease as of date, the Date header of the reply that had it.
func entryOf(l *coordinationv1.Lease, date time.Time) (store.Entry, error) {
	key, value := l.Annotations[keyAnnotation], l.Annotations[valueAnnotation]
	if value == "" || leaseName(key) != l.Name {
		return store.Entry{}, fmt.Errorf("%w: Lease %s/%s lacks the annotations %s and %s that Firn writes; restore it, or use another namespace",
			store.ErrUnusable, l.Namespace, l.Name, keyAnnotation, valueAnnotation)
	}
	// Both times are cut to whole seconds, so the lease has surely ended only
	// when the date has passed its end.
	held := ttlOf(l) > 0 && !date.After(writtenAt(l).Add(ttlOf(l)))
	return store.Entry{Key: key, Value: []byte(value), Version: versionOf(l), Held: held}, nil
}

func ttlOf(l *coordinationv1.Lease) time.Duration {
	if l.Spec.LeaseDurationSeconds == nil {
		return 0
	}
	return time.Duration(*l.Spec.LeaseDurationSeconds) * time.Second
}

// writtenAt is the second of Firn's last write. The API server stamps it on
// the managed fields, whereas the renew time comes from the writer's clock and
// serves only where a tool has stripped those.
func writtenAt(l *coordinationv1.Lease) time.Time {
	for _, f := range l.ManagedFields {
		if f.Manager == manager && f.Operation == metav1.ManagedFieldsOperationUpdate && f.Time != nil {
			return f.Time.Time
		}
	}
	if l.Spec.RenewTime == nil {
		return time.Time{}
	}
	return l.Spec.RenewTime.Truncate(time.Second)
}
