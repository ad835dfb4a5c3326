package cachenode

import (
	"context"
	"math"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/hotset"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/localcache"
)

const (
	// commonShare of the disks is for all the tables that have no quota. It is what the default budget leaves.
	commonShare = 0.15
	// shareInterval is how soon the shares follow a change of the ring's members.
	shareInterval = time.Second
	// unevenness is the standard deviations of placement that a whole table's share allows for.
	unevenness = 3
)

// limit has the page cache enforce this node's shares.
func (n *node) limit(limits []hotset.Limit) {
	capacity := n.pages.Stats().CapacityBytes
	weight := 1.0
	if n.ring != nil {
		var total int64
		for _, member := range n.ring.View().Members {
			total += member.Weight
		}
		weight = float64(capacity) / float64(total)
	}
	quotas := make([]localcache.Quota, len(limits))
	for i, limit := range limits {
		quotas[i] = localcache.Quota{Folders: limit.Folders, Bytes: int64(commonShare * float64(capacity))}
		if limit.Quota != nil {
			quotas[i].Bytes = shareOf(*limit.Quota, weight)
		}
	}
	n.pages.SetQuotas(quotas)
}

// shareOf divides a quota as placement divides chunks. That is uneven, so a table that is to be held
// whole gets a margin, which it can fill on some nodes only by leaving others short.
func shareOf(quota nodeapi.Quota, weight float64) int64 {
	share := float64(quota.Bytes) * weight
	if quota.Whole {
		share += unevenness*math.Sqrt(share*bucket.ChunkSize) + bucket.ChunkSize
	}
	if share = max(share, bucket.PageSize); share >= float64(quota.Bytes) {
		return quota.Bytes
	}
	return int64(share)
}

// keepShares follows the ring, also while the invalidator is down.
func (u *uplink) keepShares(ctx context.Context) {
	for ticks := time.Tick(shareInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			u.Enforce()
		}
	}
}
