// Package alluxiotest has a strict fake of Alluxio's REST APIs, and the lab's real Alluxios in the same shape.
package alluxiotest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/alluxio"
)

// Server is an Alluxio, real or fake, with three mounts of folders in Folder: "lake" read-only at
// /lake, "scratch" writable at /scratch, and "inner" read-only at /scratch/inner.
type Server struct {
	Target alluxio.Target
	Folder string
	// MuteProxy answers 200 and does nothing. It is empty for a version that has no such fault.
	MuteProxy string
}

// Mount is an entry of the fake's mount table.
type Mount struct {
	UfsURI   string `json:"ufsUri"`
	ReadOnly bool   `json:"readOnly"`
	MountID  int64  `json:"mountId"`
}

// Settings are what a test may change while the fake runs.
type Settings struct {
	Version string
	// Mounts are by path.
	Mounts map[string]Mount
	// ProxyTTL is alluxio.user.file.create.ttl.
	ProxyTTL      string
	CapacityBytes int64
	// Down makes every call fail, and IgnoresDeletes makes deletes succeed with nothing done.
	Down, IgnoresDeletes bool
	// ForgetsJobs is how many of the next jobs are lost, as in a restart of the job master.
	ForgetsJobs int
	// JobsHang keeps jobs running until they are canceled.
	JobsHang bool
}

// Fake is as dangerous as the real thing: a delete without alluxioOnly erases the mounted folder's files.
type Fake struct {
	Server

	mu          sync.Mutex
	settings    Settings
	inodes      map[string]*inode
	jobs        map[int64]*job
	lastID      int64
	workerStart int64
}

// NewFake serves until the test ends.
func NewFake(t testing.TB) *Fake {
	f := &Fake{Server: Server{Folder: t.TempDir()}, inodes: map[string]*inode{}, jobs: map[int64]*job{}}
	f.settings = Settings{Version: "2.9.3", ProxyTTL: "-1", CapacityBytes: 1 << 30, Mounts: map[string]Mount{}}
	for path, name := range map[string]string{"/": "root", "/lake": "lake", "/scratch": "scratch", "/scratch/inner": "inner"} {
		folder := filepath.Join(f.Folder, name)
		require.NoError(t, os.Mkdir(folder, 0o755))
		f.settings.Mounts[path] = Mount{UfsURI: folder, ReadOnly: name == "lake" || name == "inner", MountID: f.newID()}
	}
	f.Change(func(*Settings) {})
	f.Target = alluxio.Target{
		Cluster: "bi", Address: "alluxio://127.0.0.1:1",
		Masters: []string{f.serve(t, f.master)}, JobMasters: []string{f.serve(t, f.jobMaster)}, Proxies: []string{f.serve(t, f.proxy)},
	}
	f.MuteProxy = f.serve(t, func(*http.Request) (any, error) { return nil, nil })
	return f
}

// Change edits the settings.
func (f *Fake) Change(edit func(*Settings)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit(&f.settings)
	for path := range f.settings.Mounts {
		f.importPath(path)
	}
}

// RestartWorker loses every block.
func (f *Fake) RestartWorker() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.workerStart++
	for _, node := range f.inodes {
		node.cached = false
	}
}

func (f *Fake) newID() int64 {
	f.lastID++
	return f.lastID
}

// refusal goes out as Alluxio's JSON error, and any other error as the framework's plain 400.
type refusal struct {
	Code    string `json:"statusCode"`
	Message string `json:"message"`
}

func (r refusal) Error() string { return r.Message }

func notFound(what any) error { return refusal{"NOT_FOUND", fmt.Sprint(what, " does not exist")} }

// serve has no ServeMux, which would redirect on the double slash.
func (f *Fake) serve(t testing.TB, handle func(*http.Request) (any, error)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		reply, err := any(nil), error(refusal{"UNAVAILABLE", "the master cannot be reached"})
		if !f.settings.Down {
			reply, err = handle(r)
		}
		if refused, ok := err.(refusal); ok { //nolint:errorlint // It is never wrapped.
			w.WriteHeader(http.StatusInternalServerError)
			reply = refused
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
		if reply != nil {
			_ = json.NewEncoder(w).Encode(reply)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func noRoute(r *http.Request) error { return fmt.Errorf("no route for %s %s", r.Method, r.URL) }

func (f *Fake) info() map[string]any {
	return map[string]any{
		"version": f.settings.Version, "startTimeMs": 1, "workers": []any{map[string]any{"id": 1, "startTimeMs": f.workerStart}},
	}
}

func (f *Fake) master(r *http.Request) (any, error) {
	if r.URL.Path != "/api/v1/master/info" {
		return nil, noRoute(r)
	}
	info := f.info()
	info["mountPoints"], info["capacity"] = f.settings.Mounts, map[string]int64{"total": f.settings.CapacityBytes, "used": f.used()}
	return info, nil
}

func (f *Fake) used() (bytes int64) {
	for _, node := range f.inodes {
		if node.cached {
			bytes += node.length
		}
	}
	return bytes
}

func (f *Fake) proxy(r *http.Request) (any, error) {
	if r.URL.Path == "/api/v1/proxy/info" {
		return map[string]any{"version": f.settings.Version, "configuration": map[string]string{"alluxio.user.file.create.ttl": f.settings.ProxyTTL}}, nil
	}
	route, ok := strings.CutPrefix(r.URL.Path, "/api/v1/paths//")
	cut := strings.LastIndexByte(route, '/')
	if !ok || cut < 0 || r.Method != http.MethodPost {
		return nil, noRoute(r)
	}
	path, _, _ := strings.Cut(strings.ReplaceAll(route[:cut], `\`, "/"), "?")
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	return f.act(route[cut+1:], filepath.Clean("/"+path), body)
}
