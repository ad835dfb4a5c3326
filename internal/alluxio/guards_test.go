package alluxio_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/alluxio/alluxiotest"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
)

type settings = alluxiotest.Settings

func fakeWithFile(t *testing.T) (*alluxiotest.Fake, *alluxio.Client, alluxiotest.Table) {
	fake := alluxiotest.NewFake(t)
	table := fake.NewTable(t, "/lake")
	table.Put("f", "one")
	return fake, connect(t, fake.Target), table
}

func TestAProbeNamesWhatItRefuses(t *testing.T) {
	for want, change := range map[string]func(*settings){
		"Alluxio 3.x (version 313)":           func(s *settings) { s.Version = "313" },
		"Alluxio 3.x (version 3.0.0)":         func(s *settings) { s.Version = "3.0.0" },
		"cannot evict from a read-only mount": func(s *settings) { s.Version = "2.7.3" },
		"set alluxio.user.file.create.ttl=-1": func(s *settings) { s.ProxyTTL = "1day" },
	} {
		fake, client, _ := fakeWithFile(t)
		fake.Change(change)
		_, err := client.Probe(t.Context())
		assert.ErrorContains(t, err, want)
	}
}

func TestTheMountTable(t *testing.T) {
	fake, client, _ := fakeWithFile(t)
	fake.Change(func(s *settings) {
		s.Mounts = map[string]alluxiotest.Mount{
			"/":     {UfsURI: "hdfs://nn/", ReadOnly: true},
			"/tmp":  {UfsURI: "/tmp-of-alluxio"},
			"/tmp2": {UfsURI: "s3a://lake/a%3Ab/", ReadOnly: true},
		}
	})
	state, err := client.Probe(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []lake.Mount{{Origin: "s3://lake/a%3Ab", Address: fake.Target.Address + "/tmp2"}}, state.Mounts)
	assert.Contains(t, state.Warnings[0], "the writable mount /tmp is inside it")
}

func TestAnEvictionFailsRatherThanRiskOrPretend(t *testing.T) {
	for want, damage := range map[string]func(*alluxiotest.Fake, alluxiotest.Table){
		"is still there": func(f *alluxiotest.Fake, _ alluxiotest.Table) {
			f.Change(func(s *settings) { s.IgnoresDeletes = true })
		},
		"is in Alluxio alone": func(f *alluxiotest.Fake, table alluxiotest.Table) { f.WriteUnpersisted(table.Path + "/new") },
		"the mounts have just changed": func(f *alluxiotest.Fake, _ alluxiotest.Table) {
			f.Change(func(s *settings) {
				s.Mounts["/lake"] = alluxiotest.Mount{UfsURI: s.Mounts["/lake"].UfsURI, MountID: -1}
			})
		},
		"has just become a mount's root": func(f *alluxiotest.Fake, table alluxiotest.Table) {
			f.Change(func(s *settings) { s.Mounts[table.Path+"/sub"] = alluxiotest.Mount{UfsURI: t.TempDir()} })
		},
	} {
		fake, client, table := fakeWithFile(t)
		load(t, client, table.Location(""))
		damage(fake, table)
		assert.ErrorContains(t, client.Evict(t.Context(), table.Location("")), want)
		assert.Equal(t, cached(3), fake.Files(t, table.Path)["f"], want)
	}
}

func TestAnEvictionAboveTheMountsEmptiesOnlyTheReadOnlyOnes(t *testing.T) {
	fake, client, table := fakeWithFile(t)
	writable := fake.NewTable(t, "/scratch")
	writable.Put("f", "one")
	fake.Post(t, writable.Path, "list-status", `{}`)
	load(t, client, table.Location(""))
	require.NoError(t, client.Evict(t.Context(), lake.Location("file://"+fake.Folder)))
	assert.Empty(t, fake.Files(t, table.Path))
	assert.Len(t, fake.Files(t, writable.Path), 1)
	state, err := client.Probe(t.Context())
	require.NoError(t, err)
	assert.Len(t, state.Mounts, 2)
}

func TestAJobThatTheJobMasterForgotIsRunAgain(t *testing.T) {
	fake, client, table := fakeWithFile(t)
	fake.Change(func(s *settings) { s.ForgetsJobs = 1 })
	assert.EqualValues(t, 3, load(t, client, table.Location("")).CachedBytes)
}

func TestALoadThatDoesNotFitFailsWithItsShare(t *testing.T) {
	fake, client, table := fakeWithFile(t)
	table.Put("g", strings.Repeat("x", 9))
	fake.Change(func(s *settings) { s.CapacityBytes = 5 })
	share, err := client.Load(t.Context(), table.Location(""))
	assert.Equal(t, 0.25, share.Ratio())
	assert.ErrorContains(t, err, "only 25% of")
	assert.ErrorContains(t, err, "no space on the worker")
}

func TestACancelledLoadCancelsItsJob(t *testing.T) {
	fake, client, table := fakeWithFile(t)
	fake.Change(func(s *settings) { s.JobsHang = true })
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		_, err := client.Load(ctx, table.Location(""))
		ended <- err
	}()
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, 1, fake.Jobs()["RUNNING"]) })
	cancel()
	assert.ErrorIs(t, <-ended, context.Canceled)
	assert.Equal(t, map[string]int{"CANCELED": 1}, fake.Jobs())
}
