package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/lake"
)

// Alluxio names the Alluxio clusters that are kept loaded.
type Alluxio struct{ addresses, masters, jobMasters, proxies clusterLists }

// clusterLists is a flag of the form CLUSTER=A,B.
type clusterLists struct {
	name     string
	clusters []string
	items    map[string][]string
}

// Flags defines the settings.
func (a *Alluxio) Flags(flags *pflag.FlagSet) {
	a.addresses.define(flags, "alluxio", "CLUSTER=alluxio://HOST:PORT[,HOST:PORT…]", parseAuthority, "keep a cluster's tagged partitions in the Alluxio that its engines know by this address")
	a.masters.define(flags, "alluxio-master", "CLUSTER=URL[,URL…]", parseURL, "its masters' web ports (default: 19999 on each HOST)")
	a.jobMasters.define(flags, "alluxio-job-master", "CLUSTER=URL[,URL…]", parseURL, "its job masters' web ports (default: 20002 on each HOST)")
	a.proxies.define(flags, "alluxio-proxy", "CLUSTER=URL[,URL…]", parseURL, "its REST proxies (default: 39999 on each HOST)")
}

// define lets an item without a cluster continue the list before it, since a variable is split at its commas.
func (l *clusterLists) define(flags *pflag.FlagSet, name, placeholder string, parse func(string) (string, error), usage string) {
	l.name, l.items = name, map[string][]string{}
	var cluster string
	many(flags, new([]struct{}), name, placeholder, func(text string) (none struct{}, err error) {
		for item := range strings.SplitSeq(text, ",") {
			if named, rest, ok := strings.Cut(item, "="); ok {
				if cluster, err = parseCluster(strings.TrimSpace(named)); err != nil {
					return none, err
				}
				l.clusters, item = append(l.clusters, cluster), rest
			}
			if cluster == "" {
				return none, errors.New("want " + placeholder)
			}
			if item, err = parse(strings.TrimSpace(item)); err != nil {
				return none, err
			}
			l.items[cluster] = append(l.items[cluster], item)
		}
		return none, nil
	}, usage)
}

// parseAuthority also takes Alluxio's forms for ZooKeeper and for logical names, such as zk@host:2181.
func parseAuthority(text string) (string, error) {
	if scheme, rest, ok := strings.Cut(text, "://"); ok && strings.EqualFold(scheme, "alluxio") {
		text = rest
	}
	text = strings.TrimRight(text, "/")
	if _, err := parseAddress(text); strings.ContainsAny(text, "/?# ") || strings.HasPrefix(text, ":") || err != nil && !strings.Contains(text, "@") {
		return "", errors.New("want alluxio://HOST:PORT, with the master's RPC port (usually 19998) and no path")
	}
	return text, nil
}

// Targets checks the settings together.
func (a *Alluxio) Targets() (targets []alluxio.Target, err error) {
	for _, list := range []clusterLists{a.masters, a.jobMasters, a.proxies} {
		for _, cluster := range list.clusters {
			if !slices.Contains(a.addresses.clusters, cluster) {
				return nil, fmt.Errorf("--%s names the cluster %s, and --alluxio does not", list.name, cluster)
			}
		}
	}
	for _, cluster := range a.addresses.clusters {
		hosts := a.addresses.items[cluster]
		servers := func(list clusterLists, port string) []string {
			urls := list.items[cluster]
			if urls != nil {
				return urls
			}
			for _, address := range hosts {
				host, _, _ := net.SplitHostPort(address)
				if strings.Contains(address, "@") {
					err = fmt.Errorf("--alluxio does not name the masters of %s, so --%s is needed", cluster, list.name)
				}
				urls = append(urls, "http://"+net.JoinHostPort(host, port))
			}
			return urls
		}
		target := alluxio.Target{
			Cluster: cluster, Address: lake.Location("alluxio://" + strings.Join(hosts, ",")),
			Masters: servers(a.masters, "19999"), JobMasters: servers(a.jobMasters, "20002"), Proxies: servers(a.proxies, "39999"),
		}
		for _, other := range targets {
			if other.Cluster == cluster {
				return nil, fmt.Errorf("--alluxio names %s twice; a cluster has one Alluxio, and its masters are separated by commas", cluster)
			} else if other.Address == target.Address {
				return nil, fmt.Errorf("--alluxio gives %s to both %s and %s, which would evict each other's partitions", target.Address, other.Cluster, cluster)
			}
		}
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	return targets, nil
}
