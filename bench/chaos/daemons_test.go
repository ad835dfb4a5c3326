//go:build e2e && linux

package chaos

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/bench/internal/child"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

const (
	// firstPort counts from the lab's Trino. A daemon that is down keeps its ports, so none is ephemeral.
	firstPort = 80
	diskSize  = "32MiB"
	// budget holds about two thirds of the lake.
	budget = "8MiB"
)

// daemon is one "thermocline serve", over all its starts.
type daemon struct {
	name, admin string
	args        []string
	// twin is the second of its kind, which runs only as a fault.
	twin    *daemon
	process atomic.Pointer[child.Process]
}

// deployment is every daemon as a process of its own, and the links that they share.
type deployment struct {
	program string
	env     []string
	ports   uint16

	kafka, store, metastore, origin *relay
	nodeBalancer, proxyBalancer     string
	// directStore is past the link.
	directStore string

	lineage, tagger, invalidator, metaproxy *daemon
	// victim is the last of the nodes. The others live through the whole run.
	nodes  []*daemon
	victim *daemon
	disk   smallDisk
}

func (r *run) labAddress(setting string) string {
	address, err := url.Parse(lab.Setting(r.b, setting))
	require.NoError(r.b, err)
	return address.Host
}

func (r *run) nextAddress() string {
	trino := netip.MustParseAddrPort(r.labAddress("TRINO"))
	r.ports++
	return netip.AddrPortFrom(trino.Addr(), trino.Port()+firstPort+r.ports-1).String()
}

// plan lays out the daemons and the links, and starts no daemon.
func (r *run) plan() {
	b := r.b
	r.program, r.directStore, r.disk = child.Program(b), storetest.MySQL(b, lab.Setting(b, "STORE")), newSmallDisk(b)
	r.kafka, r.store = newKafkaRelay(b, lab.Setting(b, "KAFKA")), newRelay(b, r.labAddress("STORE"))
	r.metastore, r.origin = newRelay(b, r.labAddress("METASTORE")), newRelay(b, r.labAddress("S3_ENDPOINT"))
	r.env = []string{
		"THERMOCLINE_STORE=" + strings.Replace(r.directStore, r.labAddress("STORE"), r.store.address, 1),
		"THERMOCLINE_CATALOG=thrift://" + r.metastore.address, "THERMOCLINE_S3_ENDPOINT=http://" + r.origin.address,
		"THERMOCLINE_CLUSTER=" + r.name, "THERMOCLINE_BUDGET=" + budget,
	}
	for _, key := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"} {
		r.env = append(r.env, key+"="+lab.Setting(b, key))
	}
	one := func(name string, args ...string) *daemon {
		return &daemon{name: name, admin: r.nextAddress(), args: args}
	}
	two := func(args ...string) *daemon {
		d := one(args[0], args...)
		d.twin = one(args[0]+"-twin", args...)
		return d
	}
	// The uncached catalog is left out, so its reads heat nothing and its writes are reported by nobody.
	r.lineage = two("lineage", "--kafka", r.kafka.address, "--kafka-topic", r.name, "--kafka-group", r.name, "--lake-catalog", cached, "--lake-catalog", proxied)
	r.tagger = two("tagger", "--schedule", "@every 3s")
	r.invalidator = two("invalidator", "--sweep-period", "20s")
	r.metaproxy = two("metaproxy", "--metaproxy-mount", "s3://hot=s3://lake", "--metaproxy-readable", r.name+"=s3://lake/"+r.name)
	proxies := []string{r.nextAddress(), r.nextAddress()}
	for i, d := range []*daemon{r.metaproxy, r.metaproxy.twin} {
		d.args = slices.Concat(d.args, []string{"--metaproxy-listen", r.name + "=" + proxies[i]})
	}

	invalidators := newRelay(b, r.invalidator.admin, r.invalidator.twin.admin)
	listens := []string{r.nextAddress(), r.nextAddress(), r.nextAddress(), r.nextAddress()}
	// No version expires during the run, so nothing is fresh by luck.
	node := func(name, id, listen, disk string) *daemon {
		return one(name, "cache", "--node-name", id, "--listen", listen, "--disk", disk+":"+diskSize, "--peers", strings.Join(listens[:3], ","),
			"--origin", "lake=s3://lake", "--origin", "hot=s3://lake", "--invalidator", "http://"+invalidators.address, "--max-age", "1d", "--peer-timeout", "5s")
	}
	r.victim = node("node-3", "node-3", listens[2], r.disk.pages)
	r.victim.twin = node("node-3-twin", "node-3", listens[3], b.TempDir())
	r.nodes = []*daemon{node("node-1", "node-1", listens[0], b.TempDir()), node("node-2", "node-2", listens[1], b.TempDir()), r.victim}
	r.nodeBalancer, r.proxyBalancer = balanceRequests(b, newRelay(b, listens...)), newRelay(b, proxies...).address
}

func (d *deployment) daemons() []*daemon {
	return append([]*daemon{d.lineage, d.tagger, d.invalidator, d.metaproxy}, d.nodes...)
}

func (r *run) command(args ...string) *exec.Cmd {
	command := lab.Command(r.b, r.program, args...)
	command.Env = append(command.Env, r.env...)
	return command
}

// operate runs a command, and decodes its rows unless those are nil.
func (r *run) operate(rows any, args ...string) error {
	var complaints bytes.Buffer
	command := r.command(append(args, "--output", "json")...)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		return fmt.Errorf("%v: %w: %s", args, err, &complaints)
	}
	if rows == nil {
		return nil
	}
	return json.Unmarshal(output, rows)
}

func (r *run) launch(d *daemon, name, admin string) *child.Process {
	return child.Start(r.b, name, r.command(slices.Concat([]string{"serve"}, d.args, []string{"--admin-listen", admin})...))
}

func (r *run) start(d *daemon) {
	process := r.launch(d, d.name, d.admin)
	d.process.Store(process)
	r.await(d.name+" is ready", func() bool {
		require.False(r.b, process.HasEnded(), "%s has ended:\n%s", d.name, process.Tail())
		_, err := child.Get(d.admin, "/readyz")
		return err == nil
	})
}

func (r *run) kill(d *daemon) {
	require.Equal(r.b, -1, d.process.Load().End(syscall.SIGKILL), "%s had ended by itself:\n%s", d.name, d.process.Load().Tail())
}

func (r *run) stop(d *daemon) {
	require.Zero(r.b, d.process.Load().End(syscall.SIGTERM), "%s did not stop cleanly:\n%s", d.name, d.process.Load().Tail())
}

// metric is zero while the daemon does not answer.
func (d *daemon) metric(name string, labels ...string) float64 {
	metrics, _ := child.Scrape(d.admin)
	return metrics.Sum(name, labels...)
}

func (d *daemon) logged(words string) float64 { return float64(d.process.Load().Logged(words)) }

func (d *deployment) nodeMetric(name string, labels ...string) (sum float64) {
	for _, node := range d.nodes {
		sum += node.metric(name, labels...)
	}
	return sum
}
