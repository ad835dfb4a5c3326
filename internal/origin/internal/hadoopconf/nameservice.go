package hadoopconf

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	defaultPort = "8020"
	rpcAddress  = "dfs.namenode.rpc-address."
)

// Qualify gives the default file system's authority to an hdfs:// location that has none.
func (c *Conf) Qualify(location lake.Location) (lake.Location, error) {
	scheme, authority, path := location.Split()
	if scheme != "hdfs" || authority != "" {
		return location, nil
	}
	name := "fs.defaultFS"
	if c.values[name] == "" && c.values["fs.default.name"] != "" {
		name = "fs.default.name"
	}
	value, err := c.Get(name)
	if err != nil || value == "" {
		return "", cmp.Or(err, c.unset(name))
	}
	defaultFS, err := lake.ParseLocation(value)
	if scheme, authority, _ = defaultFS.Split(); err != nil || scheme != "hdfs" || authority == "" {
		return "", fmt.Errorf("%s names no NameNode, and neither does %s, which is %q", location, name, value)
	}
	return lake.Location("hdfs://" + authority).Join(path), nil
}

// NameNodes returns the addresses behind the authority of an hdfs:// URL: a name service, or
// else a host.
func (c *Conf) NameNodes(authority string) ([]string, error) {
	ids, err := c.List("dfs.ha.namenodes." + authority)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, id := range ids {
		names = append(names, rpcAddress+authority+"."+id)
	}
	if len(names) == 0 {
		services, err := c.List("dfs.nameservices")
		if err != nil {
			return nil, err
		}
		if !slices.Contains(services, authority) && c.values[rpcAddress+authority] == "" {
			address, err := withPort(authority)
			return []string{address}, err
		}
		names = []string{rpcAddress + authority}
	}
	addresses := make([]string, len(names))
	for i, name := range names {
		value, err := c.Get(name)
		if err != nil || value == "" {
			return nil, cmp.Or(err, c.unset(name))
		}
		if addresses[i], err = withPort(strings.TrimPrefix(value, "hdfs://")); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return addresses, nil
}

func withPort(address string) (string, error) {
	full := address
	if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
		full += ":" + defaultPort
	}
	host, port, _ := net.SplitHostPort(full)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "@,/ ") {
		return "", fmt.Errorf("%q is neither a name service nor a host and port", address)
	}
	return full, nil
}
