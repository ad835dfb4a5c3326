package lake

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// TagParameter and TTLParameter are the only metastore parameters that we write.
	TagParameter = "cache_tag"
	TTLParameter = "cache_ttl"

	// DefaultCluster is the cluster of events and nodes that name none.
	DefaultCluster = "default"

	never = "never"
)

// Never is the expiry of a tag that does not expire.
var Never = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)

var clusterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// CheckCluster refuses a name that could not stand in the two parameters, which are short, ASCII,
// and separated by "," and "=".
func CheckCluster(name string) error {
	if !clusterName.MatchString(name) {
		return fmt.Errorf("cluster name %.100q is not 1 to 64 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// Tags holds the clusters that a partition is tagged for, each with its expiry, in whole seconds.
// The expiry is zero where another writer gave none that can be read.
type Tags map[string]time.Time

// ParseTags reads the values of the two parameters. It cannot fail, since anyone may have edited them.
func ParseTags(tag, ttl string) Tags {
	tags := Tags{}
	for cluster := range strings.SplitSeq(tag, ",") {
		if cluster = strings.TrimSpace(cluster); cluster != "" {
			tags[cluster] = time.Time{}
		}
	}
	for entry := range strings.SplitSeq(ttl, ",") {
		cluster, expiry, _ := strings.Cut(strings.TrimSpace(entry), "=")
		if _, tagged := tags[cluster]; !tagged {
			continue
		}
		if expiry == never {
			tags[cluster] = Never
		} else if expires, err := time.Parse(time.RFC3339, expiry); err == nil && expires.Before(Never) && expires.Unix() > 0 {
			tags[cluster] = expires.UTC().Truncate(time.Second)
		}
	}
	return tags
}

// Parameters returns the values of the two parameters. An empty one is to be left out.
func (t Tags) Parameters() (tag, ttl string) {
	clusters := slices.Sorted(maps.Keys(t))
	var expiries []string
	for _, cluster := range clusters {
		if !t[cluster].IsZero() {
			expiries = append(expiries, cluster+"="+FormatExpiry(t[cluster]))
		}
	}
	return strings.Join(clusters, ","), strings.Join(expiries, ",")
}

// Equal reports whether both name the same clusters with the same expiries.
func (t Tags) Equal(other Tags) bool { return maps.EqualFunc(t, other, time.Time.Equal) }

// FormatExpiry spells an expiry as cache_ttl does.
func FormatExpiry(expires time.Time) string {
	if expires.Equal(Never) {
		return never
	}
	return expires.UTC().Format(time.RFC3339)
}
