// Package operate is what an operator can ask and do, as plain Go. The commands, the admin API and
// the dashboard all go through it. Its types' JSON is that of proto/admin.openapi.yaml.
package operate

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/render"
	"github.com/thermocline/thermocline/skipping"
	"github.com/thermocline/thermocline/tagger"
)

// Operator is a Local, or a client of a process that has one.
type Operator interface {
	Heat(context.Context, ListRequest) (Heat, error)
	Tags(context.Context, ListRequest) (Tags, error)
	Plan(context.Context, PlanRequest) (Plan, error)
	Apply(context.Context, PlanRequest) (Plan, error)
	Why(context.Context, WhyRequest) (Explanation, error)
	Files(context.Context, skipping.FilesQuery) (skipping.Selection, error)

	Overrides(context.Context, ListRequest) (Page[Override], error)
	Override(context.Context, OverrideRequest) (Plan, error)
	Clear(context.Context, ClearRequest) (Plan, error)
	Import(context.Context, ImportRequest) (Imported, error)

	Jobs(context.Context, JobsRequest) (Page[Job], error)
	Retry(context.Context, RetryRequest) (Retried, error)
	Nodes(context.Context, NodesRequest) (Page[Node], error)
	Load(context.Context, LoadRequest, func(nodeapi.Progress)) error
	Evict(context.Context, WorkRequest, func(nodeapi.Progress)) error
	Verify(context.Context, WorkRequest, func(nodeapi.Verification)) error
	Status(context.Context, Scope) (Status, error)

	Switches(context.Context, SwitchesRequest) (Page[Switch], error)
	Turn(context.Context, TurnRequest) (Turned, error)
	Footprint(context.Context, PlanScope) (Footprint, error)

	Ingest(context.Context, IngestRequest, io.Reader, func(Rejection)) (Tally, error)
	Rejected(context.Context, Paging) (Page[RejectedEvent], error)
	RejectedBody(context.Context, RejectedRequest) (RejectedBody, error)

	GatewayOperator
}

// Backends are what a process has. An operation that needs one that is nil fails as NotServed.
type Backends struct {
	Store   *store.Store
	Catalog metastore.Catalog
	// Tagger is the process's own. Only its Cluster, Options, Reloaded and Storage are read.
	Tagger *tagger.Config
	// Storage gives plans the sizes that the catalog lacks, in a process without a Tagger.
	Storage *lakeview.Storage
	Finder  *skipping.Finder
	Now     func() time.Time
	Log     *slog.Logger
	// Nodes returns a client for a node's admin URL, with the daemon token.
	Nodes func(url string) nodeapi.Client
	// Self is the process's own admin URL if it runs a cache node, so that a lone node can list its ring.
	Self   string
	Doctor func(context.Context) []Finding
	// Gateway is the process's own.
	Gateway Gateway
}

// Local carries out the operations on its back ends. It is safe for concurrent use.
type Local struct {
	// Progress, if set, is told how far a plan, or the reading of footers, has come.
	Progress func(done, total int)
	// GoByReports is for a caller that may have no way to the nodes. One that it cannot ask is up if it has reported lately.
	GoByReports bool

	backends  Backends
	snapshots snapshots
}

// New connects to nothing.
func New(backends Backends) *Local {
	if backends.Now == nil {
		backends.Now = time.Now
	}
	if backends.Nodes == nil {
		backends.Nodes = func(url string) nodeapi.Client { return nodeapi.Client{URL: url} }
	}
	backends.Log = cmp.Or(backends.Log, slog.New(slog.DiscardHandler))
	return &Local{backends: backends}
}

// Scope is what most requests begin with. Its zero value is every cluster, now.
type Scope struct {
	Cluster string    `json:"cluster,omitempty"`
	At      time.Time `json:"at,omitzero"`
}

func (s Scope) check() error {
	if !s.At.IsZero() && (s.At.Unix() <= 0 || s.At.Year() > 9000) {
		return Errorf(Invalid, "at: want a time from 1970 to 9000")
	}
	if s.Cluster == "" {
		return nil
	}
	return mark(Invalid, lake.CheckCluster(s.Cluster))
}

// open checks a scope, and that there is a store.
func (l *Local) open(scope Scope) (*store.Store, error) {
	if l.backends.Store == nil {
		return nil, Errorf(NotServed, "this process has no store; ask one that runs lineage, the tagger or the invalidator")
	}
	return l.backends.Store, scope.check()
}

func (l *Local) now(scope Scope) time.Time { return cmp.Or(scope.At, l.backends.Now()).UTC() }

// Bytes is a size. A negative one is unknown, and null in JSON.
type Bytes = render.Bytes

// Key names a cluster's partition.
type Key struct {
	Cluster   string `json:"cluster"`
	Database  string `json:"database"`
	Table     string `json:"table"`
	Partition string `json:"partition"`
}

func keyOf(cluster string, partition lake.Partition) Key {
	return Key{Cluster: cluster, Database: partition.Table.Database, Table: partition.Table.Name, Partition: partition.Name}
}

// Lake returns the partition.
func (k Key) Lake() lake.Partition { return lake.NewTable(k.Database, k.Table).Partition(k.Partition) }

// Finding is the result of one of the doctor's checks.
type Finding struct {
	Check string `json:"check"`
	// State is OK, Warning or Failed.
	State  string `json:"state"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
}

// The states of a Finding and of a Stage.
const (
	OK      = "ok"
	Warning = "warning"
	Failed  = "failed"
)

// Doctor tries the process's dependencies. It reads all tags and calls every node, so callers who wait share a run.
func (l *Local) Doctor(ctx context.Context, _ struct{}) (Page[Finding], error) {
	if l.backends.Doctor == nil {
		return Page[Finding]{}, Errorf(NotServed, "this process has no checks")
	}
	return serve(ctx, &l.snapshots, query[Page[Finding], Finding]{
		Paging: Paging{Limit: All}, same: struct{}{}, gate: examining,
		make: func() (Page[Finding], error) {
			found := l.backends.Doctor(ctx)
			return whole(found), ctx.Err() // a run that was cut short blames the dependencies
		},
	})
}
