package dashboard

import (
	"context"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/operate"
)

type nodesView struct {
	Page    *page
	Rows    []operate.Node
	Pager   pager
	Pending bool
	Age     time.Duration
}

func isFaulty(node operate.Node) bool {
	return node.State != nodeapi.Up || slices.ContainsFunc(node.Disks, func(disk nodeapi.Disk) bool { return disk.State != nodeapi.Healthy })
}

// newNodesView puts the faulty ones first.
func newNodesView(p *page, nodes result[operate.Page[operate.Node]]) nodesView {
	var faulty, sound []operate.Node
	matches := matcher(p.Param("q"))
	for _, node := range nodes.Value.Items {
		switch {
		case !p.covers(node.Cluster) || !matches(node.Node+" "+node.Address):
		case isFaulty(node):
			faulty = append(faulty, node)
		case p.Param("show") != "faulty":
			sound = append(sound, node)
		}
	}
	v := nodesView{Page: p, Pending: nodes.Pending, Age: nodes.Age()}
	v.Rows, v.Pager = paginate(p, append(faulty, sound...))
	return v
}

func (d *dashboard) listNodes(p *page) (any, error) {
	nodes := d.allNodes(p)
	return newNodesView(p, nodes), nodes.Err
}

// jobs pages by a cursor, since the queue moves all the time.
func (d *dashboard) jobs(p *page) (any, error) {
	return d.operator.Jobs(p.Context(), operate.JobsRequest{
		Cluster: p.Cluster, Cache: p.Param("cache"), Failed: p.Param("show") == "failed", Parked: p.Param("show") == "parked",
		Paging: operate.Paging{Limit: pageRows, Cursor: p.Param("page")},
	})
}

// retry takes one job, or else all that have failed.
func (d *dashboard) retry(ctx context.Context, p *page) (next string, err error) {
	if cache, location := p.Param("cache"), p.Param("location"); location != "" {
		err = d.Store.Update(ctx, func(tx *store.Tx) error { return tx.RetryJob(ctx, cache, lake.Location(location)) })
	} else {
		_, err = d.operator.Retry(ctx, operate.RetryRequest{Cluster: p.Cluster, Cache: cache, Limit: 1})
	}
	return p.Link("/ui/jobs", "done", "retry"), err
}
