package alluxiotest

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
)

// job does its work only when it is polled, so a client that does not follow it gets nothing.
type job struct {
	path         string
	Status       string `json:"status"`
	ErrorMessage string `json:"errorMessage"`
}

func (f *Fake) jobMaster(r *http.Request) (any, error) {
	id, _ := strconv.ParseInt(r.URL.Query().Get("jobId"), 10, 64)
	switch r.Method + " " + r.URL.Path {
	case "GET /api/v1/job_master/info":
		return f.info(), nil
	case "POST /api/v1/master/job/run":
		return f.submit(r)
	case "POST /api/v1/master/job/cancel":
		if f.jobs[id] != nil {
			f.jobs[id].Status = "CANCELED"
		}
		return nil, nil
	case "GET /api/v1/master/job/get_status":
		if f.jobs[id] == nil {
			return nil, notFound(id)
		}
		f.advance(f.jobs[id])
		return f.jobs[id], nil
	}
	return nil, noRoute(r)
}

func (f *Fake) submit(r *http.Request) (any, error) {
	var config map[string]any
	err := json.NewDecoder(r.Body).Decode(&config)
	path, _ := config["filePath"].(string)
	if err != nil || config["@type"] != "alluxio.job.plan.load.LoadConfig" || path == "" {
		return nil, errors.New("not a load job")
	}
	id := f.newID()
	if f.settings.ForgetsJobs > 0 {
		f.settings.ForgetsJobs--
	} else {
		f.jobs[id] = &job{path: path, Status: "CREATED"}
	}
	return id, nil
}

func (f *Fake) advance(j *job) {
	if j.Status == "CREATED" {
		j.Status = "RUNNING"
		return
	} else if j.Status != "RUNNING" || f.settings.JobsHang {
		return
	}
	f.importPath(j.path)
	switch node := f.inodes[j.path]; {
	case node == nil:
		j.Status, j.ErrorMessage = "FAILED", notFound(j.path).Error()
	case !node.folder && !node.cached && f.used()+node.length > f.settings.CapacityBytes:
		j.Status, j.ErrorMessage = "FAILED", "no space on the worker"
	default:
		j.Status, node.cached = "COMPLETED", !node.folder
	}
}

// Jobs counts the jobs by status.
func (f *Fake) Jobs() map[string]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	counts := map[string]int{}
	for _, j := range f.jobs {
		counts[j.Status]++
	}
	return counts
}
