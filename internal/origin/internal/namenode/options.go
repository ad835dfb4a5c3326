package namenode

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/thermocline/thermocline/internal/kerberos"
	"github.com/thermocline/thermocline/internal/origin/internal/hadoopconf"
)

const (
	defaultNameNodeTimeout = 10 * time.Second
	defaultDataNodeTimeout = 20 * time.Second
	nameNodePrincipal      = "dfs.namenode.kerberos.principal"
)

// Options are what the connections to all name services share.
type Options struct {
	conf                             *hadoopconf.Conf
	client                           hdfs.ClientOptions
	nameNodeTimeout, dataNodeTimeout time.Duration
	// login is nil without Kerberos.
	login *kerberos.Login
}

// NewOptions reads Hadoop's settings and the environment. It calls no server.
func NewOptions(conf *hadoopconf.Conf) (*Options, error) {
	var faults []error
	get := func(name string) string {
		value, err := conf.Get(name)
		faults = append(faults, err)
		return strings.ToLower(strings.ReplaceAll(value, " ", ""))
	}
	timeout := func(name string, fallback time.Duration) time.Duration {
		value, err := conf.Milliseconds(name, fallback)
		faults = append(faults, err)
		return value
	}
	transfer := map[string]string{}
	for _, name := range []string{"dfs.client.use.datanode.hostname", "dfs.data.transfer.protection", "dfs.encrypt.data.transfer"} {
		transfer[name] = get(name)
	}
	o := &Options{
		conf:            conf,
		client:          hdfs.ClientOptionsFromConf(transfer),
		nameNodeTimeout: timeout("ipc.client.rpc-timeout.ms", defaultNameNodeTimeout),
		dataNodeTimeout: timeout("dfs.client.socket-timeout", defaultDataNodeTimeout),
	}
	authentication := get("hadoop.security.authentication")
	err := errors.Join(faults...)
	switch {
	case err != nil:
	case authentication == "kerberos":
		o.login, err = kerberos.NewLogin("", "")
	case authentication == "simple", authentication == "":
		o.client.User, err = userName()
	default:
		err = fmt.Errorf("hadoop.security.authentication is %q, not simple or kerberos", authentication)
	}
	return o, err
}

func userName() (string, error) {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name, nil
	}
	current, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("set HADOOP_USER_NAME, since this process's user has no name: %w", err)
	}
	return current.Username, nil
}

// principalOf returns the name, without its realm, that a name service's NameNodes must prove.
func (o *Options) principalOf(service string) (string, error) {
	for _, name := range []string{nameNodePrincipal + "." + service, nameNodePrincipal} {
		if value, err := o.conf.Get(name); err != nil || value != "" {
			principal, _, _ := strings.Cut(value, "@")
			return principal, err
		}
	}
	return "", fmt.Errorf("%s is not set, and Kerberos needs it", nameNodePrincipal)
}
