package operate

import (
	"context"
	"errors"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/switches"
)

// The kinds of a Switch, and its states.
const (
	Bypass = string(store.Bypass)
	Pause  = string(store.Pause)
	Leave  = string(store.Leave)

	On  = "on"
	Off = "off"
)

// nodePatience is how soon the nodes are meant to obey a switch.
const nodePatience = 5 * time.Second

// Switch is a bypass, a pause or a leave, as it was last turned.
type Switch struct {
	Kind string `json:"kind"`
	// Cluster is empty for every cluster. Table is DB.TABLE, or empty for every table.
	Cluster string    `json:"cluster"`
	Table   string    `json:"table"`
	State   string    `json:"state"`
	By      string    `json:"by"`
	At      time.Time `json:"at,omitzero"`
	// Waiting names the nodes that have not said that they obey it.
	Waiting []string `json:"waiting"`
	// Detail says in words what a switch that is on does.
	Detail string `json:"detail,omitempty"`
}

func switchOf(status switches.Status) Switch {
	described := Switch{Kind: string(status.Kind), Cluster: status.Cluster, State: Off, By: status.Who, At: status.When.UTC(), Waiting: append([]string{}, status.Waiting...)}
	if status.Table != (lake.Table{}) {
		described.Table = status.Table.String()
	}
	if status.On {
		described.State, described.Detail = On, switches.Describe(status.Switch)
	}
	return described
}

// SwitchesRequest asks for the switches that concern a cluster, or for all.
type SwitchesRequest struct {
	Cluster string `json:"cluster,omitempty"`
	Paging
}

// Switches implements Operator. It lists those that are on.
func (l *Local) Switches(ctx context.Context, request SwitchesRequest) (Page[Switch], error) {
	board, _, err := l.board(Scope{Cluster: request.Cluster})
	if err != nil {
		return Page[Switch]{}, err
	}
	return serve(ctx, &l.snapshots, query[Page[Switch], Switch]{Paging: request.Paging, make: func() (list Page[Switch], _ error) {
		all, err := board.List(ctx, request.Cluster)
		for _, status := range all {
			if status.On {
				list.Items = append(list.Items, switchOf(status))
			}
		}
		return list, err
	}})
}

func (l *Local) board(scope Scope) (switches.Board, recorder, error) {
	log, warnings := l.record()
	db, err := l.open(scope)
	return switches.Board{
		Store: db, Catalog: l.backends.Catalog, Storage: l.storage(), Log: log, Now: func() time.Time { return l.now(scope) },
	}, warnings, err
}

// TurnRequest turns a switch.
type TurnRequest struct {
	PlanScope
	// Kind is Bypass, Pause or Leave, and State is On or Off.
	Kind  string `json:"kind"`
	State string `json:"state"`
	// Table is DB.TABLE, for the bypass of one table.
	Table string `json:"table,omitempty"`
	By    string `json:"by,omitempty"`
}

// Turned is a switch after a request.
type Turned struct {
	Switch
	// Changed is false if it was so already.
	Changed bool `json:"changed"`
	Logged
}

// Turn implements Operator. It returns once all nodes obey, or else after five seconds, with those that do not.
func (l *Local) Turn(ctx context.Context, request TurnRequest) (Turned, error) {
	board, warnings, err := l.board(request.Scope)
	if err != nil {
		return Turned{}, err
	}
	table, err := request.table()
	if err != nil {
		return Turned{}, err
	}
	if request.State == On && (request.Kind == Leave || request.Table != "") {
		if err := l.checkCatalog(ctx, request.Catalog); err != nil {
			return Turned{}, err
		}
	}
	defer l.snapshots.outdate()
	var status switches.Status
	switch cluster, by := request.Cluster, request.By; [2]string{request.Kind, request.State} {
	case [2]string{Bypass, On}:
		status, err = board.BypassOn(ctx, cluster, table, by)
	case [2]string{Bypass, Off}:
		status, err = board.BypassOff(ctx, cluster, table, by)
	case [2]string{Pause, On}:
		status, err = board.Pause(ctx, cluster, by)
	case [2]string{Pause, Off}:
		status, err = board.Resume(ctx, cluster, by)
	case [2]string{Leave, On}:
		status, err = board.Leave(ctx, cluster, by)
	case [2]string{Leave, Off}:
		status, err = board.Rejoin(ctx, cluster, by)
	default:
		return Turned{}, Errorf(Invalid, "want the kind bypass, pause or leave, and the state on or off")
	}
	if errors.Is(err, switches.ErrInvalid) && request.Table != "" && request.State == On {
		if missing := find(ctx, board.Catalog, table.Partition(lake.UnknownPartitions)); missing != nil {
			err = missing
		}
	}
	if err == nil {
		status, err = board.Await(ctx, status, nodePatience)
	}
	if err != nil {
		return Turned{}, warnings.explain(err)
	}
	return Turned{Switch: switchOf(status), Changed: status.Changed, Logged: *warnings.kept}, nil
}

func (r TurnRequest) table() (lake.Table, error) {
	if r.Table == "" {
		return lake.Table{}, nil
	}
	target, err := lake.ParseTarget(r.Table)
	if err != nil || target.Name != lake.UnknownPartitions || r.Kind != Bypass {
		return lake.Table{}, Errorf(Invalid, "a bypass takes DB.TABLE, without a partition, and no other switch takes a table")
	}
	return target.Table, nil
}

// Footprint is what a cluster has in the catalog and the caches, which a leave would remove.
type Footprint struct {
	Cluster string `json:"cluster"`
	Tags    int    `json:"tags"`
	// Bytes is the size of the tagged partitions, but for Unsized of them.
	Bytes   Bytes `json:"bytes"`
	Unsized int   `json:"unsized"`
	// OwnCaches drop all that they hold, and SharedCaches what no other cluster needs.
	OwnCaches    int `json:"own_caches"`
	SharedCaches int `json:"shared_caches"`
	// Evictions are what those caches still owe.
	Evictions int `json:"evictions"`
	// Pins name the cluster. They are kept, and count again if it rejoins.
	Pins int `json:"pins"`
	Logged
}

// Footprint implements Operator. It changes nothing.
func (l *Local) Footprint(ctx context.Context, scope PlanScope) (Footprint, error) {
	board, warnings, err := l.board(scope.Scope)
	if err == nil {
		err = l.checkCatalog(ctx, scope.Catalog)
	}
	if err != nil {
		return Footprint{}, err
	}
	leave, err := planning.enter(ctx)
	if err != nil {
		return Footprint{}, err
	}
	defer leave()
	found, err := board.Preview(ctx, scope.Cluster)
	if err != nil {
		return Footprint{}, warnings.explain(err)
	}
	footprint := Footprint{
		Cluster: found.Cluster, Tags: found.Tags, Bytes: Bytes(found.Bytes), Unsized: found.Unsized, Evictions: found.Evictions,
		Pins: len(found.Pins), Logged: *warnings.kept,
	}
	for _, cache := range found.Caches {
		if cache.Cluster == "" {
			footprint.SharedCaches++
		}
	}
	footprint.OwnCaches = len(found.Caches) - footprint.SharedCaches
	return footprint, nil
}
