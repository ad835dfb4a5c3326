package alluxio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	// probeTimeout is for each server.
	probeTimeout = 5 * time.Second
	// trustFor is how long a probe vouches for the mounts and the proxies.
	trustFor   = 10 * time.Second
	ttlSetting = "alluxio.user.file.create.ttl"
)

// State is an Alluxio that can serve reads and be invalidated.
type State struct {
	Version string
	// Boot changes when a master or a worker starts or is lost, which may have cost data.
	Boot                     string
	CapacityBytes, UsedBytes int64
	// Mounts are the read-only ones, by address.
	Mounts []lake.Mount
	// Proxies are those that work. There is at least one.
	Proxies []string
	// CanLoad is set when a job master has workers.
	CanLoad bool
	// Warnings say what is not being used, and what to do about it.
	Warnings []string

	// mountIDs are by address.
	mountIDs map[lake.Location]int64
	probed   time.Time
}

type masterInfo struct {
	Version     string
	StartTimeMs int64
	Capacity    struct{ Total, Used int64 }
	Workers     []struct{ ID, StartTimeMs int64 }
	MountPoints map[string]mountInfo
}

type mountInfo struct {
	UfsURI   string
	ReadOnly bool
	MountID  int64
}

// Probe asks a master, a job master and every proxy how they are. It changes nothing in Alluxio.
func (c *Client) Probe(ctx context.Context) (*State, error) {
	var (
		state             = &State{probed: time.Now()}
		master            masterInfo
		masterErr, jobErr error
		proxyErrs         = make([]error, len(c.target.Proxies))
		probes            sync.WaitGroup
	)
	probes.Go(func() { master, masterErr = c.askLeader(ctx, &c.masters, c.target.Masters, "master") })
	probes.Go(func() { _, jobErr = c.askLeader(ctx, &c.jobMasters, c.target.JobMasters, "job_master") })
	for i, proxy := range c.target.Proxies {
		probes.Go(func() { proxyErrs[i] = c.checkProxy(ctx, proxy) })
	}
	probes.Wait()

	for i, proxy := range c.target.Proxies {
		if proxyErrs[i] == nil {
			state.Proxies = append(state.Proxies, proxy)
		} else {
			state.warn("the proxy %s is not used: %v", proxy, proxyErrs[i])
		}
	}
	var err error
	switch {
	case masterErr != nil:
		err = fmt.Errorf("no master can be used: %w", masterErr)
	case len(state.Proxies) == 0:
		err = fmt.Errorf("no proxy can be used: %s", strings.Join(state.Warnings, "; "))
	}
	if err != nil {
		c.verified.Store(nil)
		return nil, err
	}
	if state.CanLoad = jobErr == nil; !state.CanLoad {
		state.warn("nothing can be loaded, since no job master can be used: %v", jobErr)
	}
	state.Version, state.Boot = master.Version, master.boot()
	state.CapacityBytes, state.UsedBytes = master.Capacity.Total, master.Capacity.Used
	state.takeMounts(c.target.Address, master.MountPoints)
	c.verified.Store(state)
	return state, nil
}

// recent returns a state that is no older than trustFor.
func (c *Client) recent(ctx context.Context) (*State, error) {
	if state := c.verified.Load(); state != nil && time.Since(state.probed) < trustFor {
		return state, nil
	}
	return c.Probe(ctx)
}

// askLeader passes over standbys, which have no workers if they answer at all.
func (c *Client) askLeader(ctx context.Context, turns *rotation, servers []string, service string) (info masterInfo, err error) {
	err = turns.try(ctx, servers, func(server string) error {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		info = masterInfo{}
		switch err := c.call(ctx, server+"/api/v1/"+service+"/info", nil, into(&info)); {
		case errors.Is(err, errMute):
			return errors.New("it answers with nothing: is that a proxy's port?")
		case err != nil:
			return err
		}
		if err := checkVersion(info.Version); err != nil {
			return err
		}
		if len(info.Workers) == 0 {
			return errors.New("it has no live worker")
		}
		return nil
	})
	return info, err
}

func checkVersion(version string) error {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // 3.x has one number, such as 313.
	switch {
	case major == 2 && (minor == 8 || minor == 9):
		return nil
	case major >= 3:
		return fmt.Errorf("it is Alluxio 3.x (version %s), whose design differs and is not supported: use 2.8 or 2.9", version)
	case major > 0 && (major < 2 || minor < 8):
		return fmt.Errorf("it is Alluxio %s, which cannot evict from a read-only mount: use 2.8 or 2.9", version)
	default:
		return fmt.Errorf("its version is %q: use Alluxio 2.8 or 2.9", version)
	}
}

func (c *Client) checkProxy(ctx context.Context, proxy string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var info struct {
		Version       string
		Configuration map[string]any
	}
	if err := c.call(ctx, proxy+"/api/v1/proxy/info", nil, into(&info)); err != nil {
		return err
	}
	if err := checkVersion(info.Version); err != nil {
		return err
	}
	// The proxy adds its own defaults to our calls, and a TTL's action may be to delete from the under-store.
	if ttl := fmt.Sprint(cmp.Or[any](info.Configuration[ttlSetting], "-1")); ttl != "-1" && ttl != "-1ms" {
		return fmt.Errorf("it would give the files that it lists a TTL of %s, which can erase them: set %s=-1 on that proxy", ttl, ttlSetting)
	}
	// Only this call reaches the master.
	var exists bool
	if err := c.call(ctx, pathURL(proxy, "/", "exists"), []byte(peek), into(&exists)); err != nil {
		return err
	}
	if !exists {
		return errors.New(`it says that "/" does not exist: something in front of it merges the slashes of a URL, and must not`)
	}
	return nil
}

func (m masterInfo) boot() string {
	starts := []string{fmt.Sprint(m.StartTimeMs)}
	for _, worker := range m.Workers {
		starts = append(starts, fmt.Sprint(worker))
	}
	slices.Sort(starts)
	return fmt.Sprintf("%016x", xxh3.HashString(strings.Join(starts, " ")))
}

// takeMounts keeps the mounts in which Alluxio cannot hold a file's only copy. Mounts is all that
// other daemons see, so a mount that has an unusable one inside it is left out too.
func (s *State) takeMounts(root lake.Location, table map[string]mountInfo) {
	address := func(path string) lake.Location { return root.Join(strings.Trim(path, "/")) }
	paths := slices.Sorted(maps.Keys(table))
	s.mountIDs = map[lake.Location]int64{}
	for _, path := range paths {
		mount := table[path]
		origin, err := underStore(mount.UfsURI)
		writable := slices.IndexFunc(paths, func(other string) bool { return !table[other].ReadOnly && within(address(path), address(other)) })
		switch {
		case !mount.ReadOnly:
			s.warn("the mount %s is not used, since it is writable: mount it with --readonly to have it cached", path)
		case writable >= 0:
			s.warn("the mount %s is not used, since the writable mount %s is inside it: make that one read-only too", path, paths[writable])
		case err != nil:
			s.warn("the mount %s is not used: %v", path, err)
		default:
			s.Mounts = append(s.Mounts, lake.Mount{Origin: origin, Address: address(path)})
			s.mountIDs[address(path)] = mount.MountID
		}
	}
}

// underStore reads Alluxio's name for a place in storage, where a local folder has no scheme.
func underStore(uri string) (lake.Location, error) {
	if strings.HasPrefix(uri, "/") {
		uri = "file://" + uri
	}
	return lake.ParseLocation(uri)
}

func (s *State) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}
