// Package config holds the settings. Each is a flag; the environment and then the configuration file
// fill in those that were not given.
package config

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const (
	envPrefix    = "THERMOCLINE_"
	maxFileBytes = 1 << 20
	// A name this few edits from a real one is taken for a slip of the hand.
	slip = 2
)

// Fill sets the flags that are still unset. One file and one environment serve every command, so
// known lists the settings of all of them.
func Fill(flags *pflag.FlagSet, known []string, environ []string) error {
	if err := fillFromEnvironment(flags, known, environ); err != nil {
		return err
	}
	path, _ := flags.GetString("config")
	if path == "" {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
		return fmt.Errorf("--config: %s is larger than 1 MiB", path)
	}
	return fillFromYAML(flags, known, path, io.LimitReader(file, maxFileBytes))
}

// Given returns the flags that have been set, in the form that Give takes.
func Given(flags *pflag.FlagSet) map[string][]string {
	given := map[string][]string{}
	flags.Visit(func(flag *pflag.Flag) { given[flag.Name] = Texts(flag) })
	return given
}

// Give sets those of the given flags that the set has.
func Give(flags *pflag.FlagSet, given map[string][]string) error {
	for name, texts := range given {
		if flag := flags.Lookup(name); flag != nil {
			if err := set(flag, texts); err != nil {
				return fmt.Errorf("--%s: %w", name, err)
			}
		}
	}
	return nil
}

func settingName(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "-") }

func variableName(setting string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

// Nearest returns the known name closest to a wrong one, and whether it is close enough to be a slip.
func Nearest(name string, known []string) (nearest string, isSlip bool) {
	distance := func(to string) int { return levenshtein.ComputeDistance(name[:min(len(name), 100)], to) }
	nearest = slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	return nearest, distance(nearest) <= min(slip, len(nearest)/3)
}

func fillFromEnvironment(flags *pflag.FlagSet, known, environ []string) error {
	for _, entry := range environ {
		variable, value, _ := strings.Cut(entry, "=")
		key, isOurs := strings.CutPrefix(variable, envPrefix)
		if !isOurs || value == "" {
			continue
		}
		name := settingName(key)
		// Kubernetes sets variables such as THERMOCLINE_SERVICE_PORT, so only a near miss is refused.
		if nearest, isSlip := Nearest(name, known); isSlip && nearest != name {
			return fmt.Errorf("%s is no setting; did you mean %s?", variable, variableName(nearest))
		}
		flag := flags.Lookup(name)
		if flag == nil || flag.Changed {
			continue
		}
		values := []string{value}
		if isList(flag) {
			values = strings.Split(value, ",")
		}
		if err := set(flag, values); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}
	return nil
}

func fillFromYAML(flags *pflag.FlagSet, known []string, path string, text io.Reader) error {
	var settings map[string]yaml.Node
	decoder := yaml.NewDecoder(text)
	if err := decoder.Decode(&settings); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s must hold lines of NAME: VALUE: %s", path, withoutQuotes(err))
	}
	var more map[string]any
	if err := decoder.Decode(&more); len(more) > 0 || err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s holds more than one YAML document", path)
	}
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		node, name := settings[key], settingName(key)
		where := fmt.Sprintf("%s:%d", path, node.Line)
		if !slices.Contains(known, name) {
			nearest, _ := Nearest(name, known)
			if !namelike.MatchString(key) {
				return fmt.Errorf("%s: the name is no setting, and is not shown in case it is a secret", where)
			}
			return fmt.Errorf("%s: %q is no setting; the nearest is %q", where, key, nearest)
		}
		if seen[name] || name == "config" {
			return fmt.Errorf("%s: %s is set twice", where, name)
		}
		seen[name] = true
		flag := flags.Lookup(name)
		if flag == nil || flag.Changed {
			continue
		}
		values, err := yamlValues(&node, isList(flag))
		if err == nil {
			err = set(flag, values)
		}
		if err != nil {
			return fmt.Errorf("%s: %s: %w", where, name, err)
		}
	}
	return nil
}

var (
	namelike = regexp.MustCompile(`^([A-Za-z]{1,15}3?([ ._-]|$)){1,6}$`)
	// quotation is how the YAML library repeats the file, in an error about a type, an anchor or a key.
	quotation = regexp.MustCompile("(?s) ?(!|`|\"|'.{2,}').*")
)

// withoutQuotes keeps the line and the kind of a fault, since a file given by mistake may hold secrets.
func withoutQuotes(err error) string {
	return quotation.ReplaceAllString(strings.Join(strings.Fields(err.Error()), " "), "")
}

// yamlValues takes a list's entries from a sequence, or as KEY=VALUE from a mapping.
func yamlValues(node *yaml.Node, list bool) (values []string, err error) {
	switch {
	case node.Kind == yaml.AliasNode:
		return yamlValues(node.Alias, list)
	case node.Tag == "!!null":
		return nil, errors.New("has no value")
	case node.Kind == yaml.ScalarNode:
		return []string{node.Value}, nil
	case !list:
		return nil, errors.New("takes one value")
	case node.Kind == yaml.SequenceNode:
		if node.Decode(&values) != nil {
			return nil, errors.New("takes a list of plain values")
		}
		return values, nil
	}
	var pairs map[string]string
	if node.Decode(&pairs) != nil {
		return nil, errors.New("takes a list of plain values")
	}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		values = append(values, key+"="+pairs[key])
	}
	return values, nil
}

func set(flag *pflag.Flag, values []string) error {
	for _, value := range values {
		if err := flag.Value.Set(strings.TrimSpace(value)); err != nil {
			return err
		}
	}
	flag.Changed = true
	return nil
}
