// Package hadoopconf reads Hadoop's XML settings, and the name services and mount tables in them.
// The HDFS library's own reader knows neither variables, includes nor final properties.
package hadoopconf

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	// maxSubstitutions is Hadoop's own bound, which ends a variable that refers to itself.
	maxSubstitutions = 20
	maxValueBytes    = 1 << 20
)

var variable = regexp.MustCompile(`\$\{([^}$ ]+)\}`)

// Conf is a set of Hadoop's properties.
type Conf struct {
	// dir is where they were read, or empty if there was no folder.
	dir    string
	values map[string]string
	final  map[string]bool
}

// Load reads core-site.xml and hdfs-site.xml in a folder. The empty folder means the one that
// HADOOP_CONF_DIR or HADOOP_HOME names; without either, there are no properties.
func Load(dir string) (*Conf, error) {
	conf := &Conf{dir: dir, values: map[string]string{}, final: map[string]bool{}}
	if dir == "" {
		conf.dir = dirFromEnvironment()
	}
	if conf.dir == "" {
		return conf, nil
	}
	found := false
	for _, name := range []string{"core-site.xml", "hdfs-site.xml"} {
		path := filepath.Join(conf.dir, name)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := conf.readFile(path, nil); err != nil {
			return nil, fmt.Errorf("read Hadoop's settings: %w", err)
		}
		found = true
	}
	if !found {
		return nil, fmt.Errorf("read Hadoop's settings: %s holds neither core-site.xml nor hdfs-site.xml", conf.dir)
	}
	return conf, nil
}

func dirFromEnvironment() string {
	dir, home := os.Getenv("HADOOP_CONF_DIR"), os.Getenv("HADOOP_HOME")
	if dir != "" || home == "" {
		return dir
	}
	// Hadoop's scripts prefer the older layout if it is there.
	older := filepath.Join(home, "conf")
	if _, err := os.Stat(filepath.Join(older, "core-site.xml")); err == nil {
		return older
	}
	return filepath.Join(home, "etc", "hadoop")
}

// Get returns a property with its variables replaced, or "" if it is not set. Only what is asked
// for is expanded, since other properties may need variables that only a JVM has.
func (c *Conf) Get(name string) (string, error) {
	value := c.values[name]
	for range maxSubstitutions + 1 {
		match := variable.FindStringSubmatchIndex(value)
		if match == nil {
			return strings.TrimSpace(value), nil
		}
		replacement, ok := c.lookUp(value[match[2]:match[3]])
		if !ok {
			return "", fmt.Errorf("%s uses %s, which is not set", name, value[match[0]:match[1]])
		}
		if value = value[:match[0]] + replacement + value[match[1]:]; len(value) > maxValueBytes {
			break
		}
	}
	return "", fmt.Errorf("the variables in %s refer to each other without end", name)
}

func (c *Conf) lookUp(name string) (string, bool) {
	if name, ok := strings.CutPrefix(name, "env."); ok {
		name, fallback, hasFallback := strings.Cut(name, "-")
		name, alsoIfEmpty := strings.CutSuffix(name, ":")
		value, set := os.LookupEnv(name)
		if hasFallback && (!set || (alsoIfEmpty && value == "")) {
			return fallback, true
		}
		return value, set
	}
	value, ok := c.values[name]
	if !ok && name == "user.name" {
		if current, err := user.Current(); err == nil {
			return current.Username, true
		}
	}
	return value, ok
}

// List returns the items of a property that has commas between them.
func (c *Conf) List(name string) (items []string, err error) {
	value, err := c.Get(name)
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items, err
}

// Milliseconds returns a timeout. Hadoop's 0 means none, which a daemon cannot afford, so that
// gives the fallback too.
func (c *Conf) Milliseconds(name string, fallback time.Duration) (time.Duration, error) {
	value, err := c.Get(name)
	if err != nil || value == "" {
		return fallback, err
	}
	count, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, which is not a number of milliseconds", name, value)
	}
	if count <= 0 {
		return fallback, nil
	}
	return time.Duration(count) * time.Millisecond, nil
}

// unset reports a missing property, and where it was looked for.
func (c *Conf) unset(name string) error {
	if c.dir == "" {
		return fmt.Errorf("%s is needed, and no folder of Hadoop's settings is named, as by HADOOP_CONF_DIR", name)
	}
	return fmt.Errorf("%s is not set in %s", name, c.dir)
}
