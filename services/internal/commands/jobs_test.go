package commands

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestJobsAreListedAndRetried(t *testing.T) {
	address, ctx := storetest.SQLite(t), t.Context()
	storetest.Update(t, storetest.Open(t, address), func(tx *store.Tx) error {
		err := errors.Join(
			tx.PutCache(ctx, store.Cache{Name: "a", Cluster: "adhoc"}), tx.PutJobs(ctx, "a", []store.Job{{Location: "s3://lake/1", Load: true}}),
			tx.PutCache(ctx, store.Cache{Name: "b", Cluster: "bi"}), tx.PutJobs(ctx, "b", []store.Job{{Location: "s3://lake/2", Evict: true, Refresh: true, Load: true}}))
		jobs, readErr := tx.Jobs(ctx, store.JobFilter{Cache: "b"}, 1)
		require.NoError(t, errors.Join(err, readErr))
		job := jobs[0]
		job.Attempts, job.Parked, job.Due, job.LastError = 8, true, time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), "disk full"
		return tx.RescheduleJob(ctx, job)
	})
	run := func(args ...string) (string, error) {
		return execute(t, append([]string{"jobs", "--store", address}, args...)...)
	}
	const parked = "cluster,cache,location,action,state,attempts,due,error\nbi,b,s3://lake/2,refresh\\+load,parked,8,2030-01-02T03:04:05Z,disk full\n"
	for _, step := range []struct {
		args []string
		want string
	}{
		{[]string{"list", "--output", "csv"}, "^" + parked + "adhoc,a,s3://lake/1,load,waiting,0,"},
		{[]string{"list", "--parked", "--output", "csv"}, "^" + parked + "$"},
		{[]string{"retry", "--cluster", "adhoc"}, "^No job has failed"},
		{[]string{"retry", "a", "--output", "json"}, `^\[\s*\]\n$`},
		{[]string{"retry", "--output", "csv"}, "^" + parked + "$"},
		{[]string{"list", "b"}, `refresh\+load +waiting +0 `},
	} {
		output, err := run(step.args...)
		require.NoError(t, err)
		assert.Regexp(t, step.want, output, step.args)
	}
	_, err := run("retry", "c")
	assert.ErrorContains(t, err, `no cache is called "c"`)
}
