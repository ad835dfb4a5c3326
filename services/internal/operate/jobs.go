package operate

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"math"
	"sync"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/config"
)

// JobsRequest asks for a page of the loads and evictions that are not done.
type JobsRequest struct {
	// Cluster also chooses the caches that serve every cluster.
	Cluster string `json:"cluster,omitempty"`
	Cache   string `json:"cache,omitempty"`
	// Failed chooses the jobs that have an error, and Parked those that have had many.
	Failed bool `json:"failed,omitempty"`
	Parked bool `json:"parked,omitempty"`
	Paging
}

// Job is what a cache has still to do about a location.
type Job struct {
	Cluster  string        `json:"cluster"`
	Cache    string        `json:"cache"`
	Location lake.Location `json:"location"`
	// Action is load, evict, refresh, evict+load or refresh+load.
	Action string `json:"action"`
	// State is waiting, retrying or parked.
	State    string    `json:"state"`
	Attempts int       `json:"attempts"`
	Due      time.Time `json:"due"`
	Error    string    `json:"error"`
}

// Jobs implements Operator. Parked ones come first, and then evictions. The queue moves all the time,
// so each page is read anew.
func (l *Local) Jobs(ctx context.Context, request JobsRequest) (Page[Job], error) {
	db, err := l.open(Scope{Cluster: request.Cluster})
	if err != nil {
		return Page[Job]{}, err
	}
	return listJobs(ctx, db.Reader, request)
}

func (r JobsRequest) filter() store.JobFilter {
	return store.JobFilter{Cluster: r.Cluster, Cache: r.Cache, Failed: r.Failed, Parked: r.Parked}
}

func listJobs(ctx context.Context, db store.Reader, request JobsRequest) (Page[Job], error) {
	page := Page[Job]{Items: []Job{}}
	caches, err := db.Caches(ctx)
	if err != nil {
		return page, err
	}
	clusters := map[string]string{}
	for _, cache := range caches {
		clusters[cache.Name] = cache.Cluster
	}
	if _, isKnown := clusters[request.Cache]; !isKnown && request.Cache != "" {
		return page, Errorf(NotFound, `no cache is called %.300q; "thermocline jobs list" names those that have jobs`, request.Cache)
	}
	var after *store.JobPlace
	if request.Cursor != "" {
		if after, err = openPlace(request.Cursor); err != nil {
			return page, err
		}
	}
	limit := cmp.Or(request.Limit, DefaultLimit)
	if limit < 0 {
		limit = math.MaxInt - 1
	}
	jobs, err := db.JobsAfter(ctx, request.filter(), after, limit+1)
	if err != nil {
		return page, err
	}
	if len(jobs) > limit {
		jobs = jobs[:limit]
		page.Next = sealPlace(jobs[limit-1].Place())
	}
	for _, job := range jobs {
		page.Items = append(page.Items, Job{
			Cluster: clusters[job.Cache], Cache: job.Cache, Location: shown(job.Location), Action: jobAction(job), State: jobState(job),
			Attempts: job.Attempts, Due: job.Due, Error: config.Redact(job.LastError),
		})
	}
	counts, err := db.SumJobs(ctx, request.filter())
	page.Total = counts.All
	return page, err
}

// placeSeal hides a cursor's location, which may hold a password. Nothing here can fail with a key of 32 bytes.
var placeSeal = sync.OnceValue(func() cipher.AEAD {
	key := make([]byte, 32)
	_, _ = rand.Read(key)
	block, _ := aes.NewCipher(key)
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return seal
})

func sealPlace(place store.JobPlace) string {
	text, _ := json.Marshal(place) // it has only bytes and booleans
	return base64.RawURLEncoding.EncodeToString(placeSeal().Seal(nil, nil, text, nil))
}

func openPlace(cursor string) (place *store.JobPlace, _ error) {
	sealed, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return nil, errCursor
	}
	text, err := placeSeal().Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, errExpired
	}
	err = json.Unmarshal(text, &place)
	return place, err
}

func jobAction(job store.Job) string {
	if !job.Evict {
		return "load"
	}
	action := "evict"
	if job.Refresh {
		action = "refresh"
	}
	if job.Load {
		action += "+load"
	}
	return action
}

func jobState(job store.Job) string {
	switch {
	case job.Parked:
		return "parked"
	case job.LastError != "":
		return "retrying"
	default:
		return "waiting"
	}
}

// RetryRequest chooses among the jobs that have failed.
type RetryRequest struct {
	Cluster string `json:"cluster,omitempty"`
	Cache   string `json:"cache,omitempty"`
	// Limit bounds how many are listed. All are retried.
	Limit int `json:"limit,omitempty"`
}

// Retried has the first of the jobs that were retried, as they were.
type Retried struct {
	Items []Job `json:"items"`
	Total int   `json:"total"`
}

// Retry implements Operator. It makes the jobs that failed, parked or not, due now.
func (l *Local) Retry(ctx context.Context, request RetryRequest) (Retried, error) {
	db, err := l.open(Scope{Cluster: request.Cluster})
	if err != nil {
		return Retried{}, err
	}
	failed := JobsRequest{Cluster: request.Cluster, Cache: request.Cache, Failed: true, Paging: Paging{Limit: request.Limit}}
	var page Page[Job]
	err = db.Update(ctx, func(tx *store.Tx) (err error) {
		if err := tx.LockJobs(ctx); err != nil {
			return err
		}
		if page, err = listJobs(ctx, tx.Reader, failed); err != nil {
			return err
		}
		return tx.RetryJobs(ctx, failed.filter())
	})
	return Retried{Items: page.Items, Total: page.Total}, err
}
