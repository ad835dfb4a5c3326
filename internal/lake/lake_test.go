package lake_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
)

func TestPartitionNamesAreEscapedAsHiveDoes(t *testing.T) {
	for value, name := range map[string]string{
		"a/b": "k=a%2Fb", "12:30:00": "k=12%3A30%3A00", "100%": "k=100%25", "a=b": "k=a%3Db", "a#b?c": "k=a%23b%3Fc",
		"a b": "k=a b", "a+b,c}": "k=a+b,c}", "café日本": "k=café日本", "MixedCase": "k=MixedCase", "it's\n": "k=it%27s%0A",
	} {
		assert.Equal(t, name, lake.PartitionName([]string{"K"}, []string{value}))
		_, values, err := lake.SplitPartitionName(name)
		require.NoError(t, err)
		assert.Equal(t, []string{value}, values)
	}
	assert.Equal(t, "k=__HIVE_DEFAULT_PARTITION__", lake.PartitionName([]string{"k"}, []string{""}))
}

func TestCanonicalPartitionName(t *testing.T) {
	for name, want := range map[string]string{"DT=a%2fb/H=1": "dt=a%2Fb/h=1", "t=12:00": "t=12%3A00", "k=50%": "k=50%25", "k=%41": "k=A"} {
		got, err := lake.CanonicalPartitionName(name)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, name := range []string{"", "2026-12-01", "=1", "a=1/../b=2", "a=1/"} {
		_, err := lake.CanonicalPartitionName(name)
		assert.ErrorContains(t, err, "is not KEY=VALUE", name)
	}
}

func FuzzCanonicalPartitionName(f *testing.F) {
	f.Add("DT=a%2fb/h=%")
	f.Fuzz(func(t *testing.T, name string) {
		if once, err := lake.CanonicalPartitionName(name); err == nil {
			twice, err := lake.CanonicalPartitionName(once)
			require.NoError(t, err)
			require.Equal(t, once, twice)
			require.NotContains(t, once, "\n")
		}
	})
}

func TestLocations(t *testing.T) {
	for address, want := range map[string]lake.Location{
		"S3A://lake/a/": "s3://lake/a", "file:/data/x": "file:///data/x", "hdfs://nn:8020/k=a%2Fb": "hdfs://nn:8020/k=a%2Fb",
	} {
		got, err := lake.ParseLocation(address)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := lake.ParseLocation("/data/x")
	require.ErrorContains(t, err, "no scheme")

	path, under := lake.Location("s3://lake/dt=1").Rel("s3://lake/dt=1/a")
	assert.True(t, under)
	assert.Equal(t, "a", path)
	_, under = lake.Location("s3://lake/dt=1").Rel("s3://lake/dt=10/a")
	assert.False(t, under)
}

func FuzzParseLocation(f *testing.F) {
	f.Add("s3a://lake/a//")
	f.Add("file:/")
	f.Fuzz(func(t *testing.T, address string) {
		if once, err := lake.ParseLocation(address); err == nil {
			twice, err := lake.ParseLocation(string(once))
			require.NoError(t, err)
			require.Equal(t, once, twice)
		}
	})
}

func TestTagParameters(t *testing.T) {
	tags := lake.Tags{"bi": lake.Never, "adhoc": time.Date(2026, 12, 28, 0, 0, 0, 0, time.UTC)}
	tag, ttl := tags.Parameters()
	assert.Equal(t, "adhoc,bi", tag)
	assert.Equal(t, "adhoc=2026-12-28T00:00:00Z,bi=never", ttl)
	assert.Equal(t, tags, lake.ParseTags(" bi , adhoc,", ttl+",gone=never"))
	assert.Equal(t, lake.Tags{"other": {}}, lake.ParseTags("other", "other=3 days"))
}

func FuzzParseTags(f *testing.F) {
	f.Add("a,b", "a=never,b=2026-12-28T00:00:00.5+01:00")
	f.Fuzz(func(t *testing.T, tag, ttl string) {
		tags := lake.ParseTags(tag, ttl)
		require.True(t, tags.Equal(lake.ParseTags(tags.Parameters())))
	})
}

func TestClusterNamesFitTheParameters(t *testing.T) {
	require.NoError(t, lake.CheckCluster("dc1.BI-2_a"))
	for _, name := range []string{"", "a,b", "a=b", "a b", "é", "bi\n"} {
		assert.Error(t, lake.CheckCluster(name), name)
	}
}

func FuzzParseTarget(f *testing.F) {
	f.Add("Sales.Orders/DT=a%2fb/")
	f.Add("a.b.c/*")
	f.Fuzz(func(t *testing.T, text string) {
		if target, err := lake.ParseTarget(text); err == nil {
			again, err := lake.ParseTarget(target.Target())
			require.NoError(t, err)
			require.Equal(t, target, again)
		}
	})
}
