package alluxio

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/retry"
)

const (
	parallelFiles = 16
	// loadRounds covers a job master that restarts, and blocks that the master hears of late.
	loadRounds    = 3
	roundPause    = 200 * time.Millisecond
	firstPoll     = 20 * time.Millisecond
	longestPoll   = time.Second
	jobRoute      = "/api/v1/master/job"
	jobCallLimit  = 30 * time.Second
	cancelTimeout = 2 * time.Second
)

// Share is how much of a location's data files Alluxio holds, of those that it knows.
type Share struct {
	Files, Bytes int64
	// CachedBytes is rounded down to a hundredth of each file.
	CachedBytes int64
}

// Ratio is between 0 and 1, and is 1 where there is nothing to hold.
func (s Share) Ratio() float64 {
	if s.Bytes == 0 {
		return 1
	}
	return float64(s.CachedBytes) / float64(s.Bytes)
}

// Cached measures a location without making Alluxio look at the under-store.
func (c *Client) Cached(ctx context.Context, location lake.Location) (Share, error) {
	state, address, err := c.locate(ctx, location)
	if err != nil {
		return Share{}, err
	}
	share, _, err := c.survey(ctx, state, address, peekTree)
	return share, err
}

// Load matches Alluxio's metadata to the under-store, which drops the files that have changed, and
// loads what is not cached. It succeeds only if Alluxio then reports every data file at 100%.
func (c *Client) Load(ctx context.Context, location lake.Location) (Share, error) {
	state, address, err := c.locate(ctx, location)
	if err != nil {
		return Share{}, err
	}
	share, missing, err := c.survey(ctx, state, address, syncTree)
	var failure error
	for round := 0; err == nil && len(missing) > 0; round++ {
		if round == loadRounds {
			if failure == nil {
				failure = errors.New("the jobs completed, so the workers may be too small for it")
			}
			return share, fmt.Errorf("only %d%% of %s is cached, with %d of %d files incomplete: %w", int(100*share.Ratio()), address, len(missing), share.Files, failure)
		}
		retry.Sleep(ctx, time.Duration(round)*roundPause)
		var jobs errgroup.Group
		jobs.SetLimit(parallelFiles)
		for _, path := range missing {
			jobs.Go(func() error { return c.loadFile(ctx, path) })
		}
		failure = jobs.Wait()
		share, missing, err = c.survey(ctx, state, address, peekTree)
	}
	return share, err
}

func (c *Client) locate(ctx context.Context, location lake.Location) (*State, lake.Location, error) {
	state, err := c.recent(ctx)
	if err != nil {
		return nil, "", err
	}
	address, err := Address(state.Mounts, location)
	return state, address, err
}

// survey also returns the paths of the files that are not wholly cached. Alluxio gives no share for a folder.
func (c *Client) survey(ctx context.Context, state *State, address lake.Location, request string) (share Share, missing []string, err error) {
	entries, err := c.list(ctx, state, address, request)
	if err != nil && !isNotFound(err) {
		return share, nil, fmt.Errorf("list %s: %w", address, err)
	}
	for _, file := range entries {
		if file.Folder || !file.Completed || lake.IsHidden(strings.TrimPrefix(file.Path, pathOf(address))) {
			continue
		}
		share.Files++
		share.Bytes += file.Length
		share.CachedBytes += file.Length * file.InAlluxioPercentage / 100
		if file.InAlluxioPercentage < 100 {
			missing = append(missing, file.Path)
		}
	}
	return share, missing, nil
}

// loadFile runs a job to its end. A job takes one file: given a folder, it completes with nothing done.
func (c *Client) loadFile(ctx context.Context, path string) error {
	request, err := json.Marshal(map[string]any{"@type": "alluxio.job.plan.load.LoadConfig", "filePath": path, "replication": 1})
	if err != nil {
		return err
	}
	var (
		id     int64
		leader string
	)
	err = c.jobMasters.try(ctx, c.target.JobMasters, func(server string) error {
		leader = server
		return c.callJobMaster(ctx, server+jobRoute+"/run", request, into(&id))
	})
	if err == nil {
		err = c.follow(ctx, leader, id)
	}
	if err != nil {
		return fmt.Errorf("load %s: %w", path, err)
	}
	return nil
}

// follow cancels the job if the context ends first.
func (c *Client) follow(ctx context.Context, leader string, id int64) error {
	for pause := firstPoll; retry.Sleep(ctx, pause); pause = min(2*pause, longestPoll) {
		var job struct{ Status, ErrorMessage string }
		switch err := c.callJobMaster(ctx, fmt.Sprintf("%s%s/get_status?jobId=%d", leader, jobRoute, id), nil, into(&job)); {
		case ctx.Err() != nil:
		case err != nil:
			return fmt.Errorf("follow job %d: %w", id, err)
		case job.Status == "COMPLETED":
			return nil
		case job.Status != "CREATED" && job.Status != "RUNNING":
			return fmt.Errorf("job %d is %s: %.500s", id, job.Status, job.ErrorMessage)
		}
	}
	afterwards, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	return errors.Join(ctx.Err(), c.call(afterwards, fmt.Sprintf("%s%s/cancel?jobId=%d", leader, jobRoute, id), []byte{}, nil))
}

// callJobMaster keeps one that hangs from using up the whole load's time.
func (c *Client) callJobMaster(ctx context.Context, url string, request []byte, read func(*json.Decoder) error) error {
	ctx, cancel := context.WithTimeout(ctx, jobCallLimit)
	defer cancel()
	return c.call(ctx, url, request, read)
}
