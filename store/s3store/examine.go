package s3store

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/lifecycle"
	"github.com/minio/minio-go/v7/pkg/replication"

	"github.com/firnid/firn/store"
)

// Examine implements [store.Examiner]. It reports lifecycle rules that would take
// records away, and what versioning and replication mean for them.
func (s *Store) Examine(ctx context.Context) ([]store.Finding, error) {
	return call(ctx, s, nil, func(ctx context.Context) ([]store.Finding, error) {
		var found []store.Finding
		rules, rulesErr := s.rulesOnRecords(ctx)
		for _, rule := range rules {
			if harm := harmOf(rule); harm != "" {
				found = append(found, store.Finding{
					Kind:   store.FindingRetention,
					Cause:  fmt.Sprintf("the lifecycle rule %q %s records that lie idle", rule.ID, harm),
					Remedy: "change the rule so that it leaves out " + s.recordsPrefix(),
				})
			}
		}

		versioning, versioningErr := s.reader.GetBucketVersioning(ctx, s.bucket)
		if versioning.Enabled() && !slices.ContainsFunc(rules, expiresOldVersions) {
			found = append(found, store.Finding{
				Kind:  store.FindingAdvice,
				Cause: "versioning keeps a copy of every renewal, and putting an old version back is a restore",
				Remedy: "add a lifecycle rule that expires noncurrent versions below " + s.recordsPrefix() +
					" after a day",
			})
		}

		copies, copiesErr := s.reader.GetBucketReplication(ctx, s.bucket)
		if slices.ContainsFunc(copies.Rules, s.replicatesRecords) {
			found = append(found, store.Finding{
				Kind:   store.FindingAdvice,
				Cause:  "replication copies the records with a delay, and a replica does not see this bucket's writers",
				Remedy: "give every process this bucket alone, and treat a move to its replica as a restore",
			})
		}

		found = append(found, unread("lifecycle rules", "s3:GetLifecycleConfiguration", rulesErr)...)
		found = append(found, unread("versioning", "s3:GetBucketVersioning", versioningErr)...)
		found = append(found, unread("replication", "s3:GetReplicationConfiguration", copiesErr)...)
		return found, ctx.Err()
	})
}

// unread reports a setting that could not be read. A server that lacks the feature cannot have it set.
func unread(setting, action string, err error) []store.Finding {
	// SeaweedFS answers a question that it does not know with a listing.
	_, otherAnswer := errors.AsType[xml.UnmarshalError](err)
	if err == nil || otherAnswer || errorCode(err) == "NotImplemented" {
		return nil
	}
	return []store.Finding{{
		Kind:   store.FindingUnknown,
		Cause:  fmt.Sprintf("the bucket's %s could not be read (%v)", setting, err),
		Remedy: "run firn doctor with an account that has " + action,
	}}
}

// rulesOnRecords returns the enabled lifecycle rules that can match a record.
func (s *Store) rulesOnRecords(ctx context.Context) ([]lifecycle.Rule, error) {
	config, err := s.reader.GetBucketLifecycle(ctx, s.bucket)
	if errorCode(err) == "NoSuchLifecycleConfiguration" {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(config.Rules, func(rule lifecycle.Rule) bool {
		filter := rule.RuleFilter
		needsTag := !filter.Tag.IsEmpty() || len(filter.And.Tags) > 0
		needsSize := max(filter.ObjectSizeGreaterThan, filter.And.ObjectSizeGreaterThan) >= maxObjectLen
		prefix := cmp.Or(rule.Prefix, filter.Prefix, filter.And.Prefix)
		return rule.Status != minio.Enabled || needsTag || needsSize || !s.overlapsRecords(prefix)
	}), nil
}

func (s *Store) overlapsRecords(prefix string) bool {
	return strings.HasPrefix(s.recordsPrefix(), prefix) || strings.HasPrefix(prefix, s.recordsPrefix())
}

// harmOf returns what a rule does to an object's current version, if that makes it unreadable.
func harmOf(rule lifecycle.Rule) string {
	switch {
	case !rule.Expiration.IsDaysNull(), !rule.Expiration.IsDateNull(), !rule.AllVersionsExpiration.IsNull():
		return "deletes"
	case rule.Transition.StorageClass == "GLACIER", rule.Transition.StorageClass == "DEEP_ARCHIVE":
		return "can archive"
	}
	return ""
}

func expiresOldVersions(rule lifecycle.Rule) bool {
	expiry := rule.NoncurrentVersionExpiration
	return expiry.NoncurrentDays > 0 || expiry.NewerNoncurrentVersions > 0
}

func (s *Store) replicatesRecords(rule replication.Rule) bool {
	return rule.Status == replication.Enabled && s.overlapsRecords(rule.Prefix())
}
