package config

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/internal/policy"
)

// PolicyText is a Policy as it was typed, which is how it is sent to another process.
type PolicyText struct {
	MinHeat      string   `json:"min_heat,omitempty"`
	Budget       []string `json:"budget,omitempty"`
	Always       []string `json:"always,omitempty"`
	Never        []string `json:"never,omitempty"`
	Quota        []string `json:"quota,omitempty"`
	Remote       []string `json:"remote,omitempty"`
	RemoteWeight string   `json:"remote_weight,omitempty"`
	Mode         []string `json:"mode,omitempty"`
}

func (t *PolicyText) fields() (single map[string]*string, lists map[string]*[]string) {
	return map[string]*string{"min-heat": &t.MinHeat, "remote-weight": &t.RemoteWeight},
		map[string]*[]string{"budget": &t.Budget, "always": &t.Always, "never": &t.Never, "quota": &t.Quota, "remote": &t.Remote, "mode": &t.Mode}
}

func policyFlags() (*Policy, *pflag.FlagSet) {
	parsed, flags := &Policy{}, pflag.NewFlagSet("policy", pflag.ContinueOnError)
	parsed.Flags(flags)
	return parsed, flags
}

// Flags defines the settings of a Policy, and checks each as it is set.
func (t *PolicyText) Flags(flags *pflag.FlagSet) {
	_, own := policyFlags()
	single, lists := t.fields()
	own.VisitAll(func(flag *pflag.Flag) {
		v := flag.Value.(*value)
		check := v.store
		v.store = func(text string) error {
			if v.list {
				*lists[flag.Name] = append(*lists[flag.Name], text)
			} else {
				*single[flag.Name] = text
			}
			return check(text)
		}
	})
	flags.AddFlagSet(own)
}

// Chooses reports whether a setting that chooses partitions was given.
func (t PolicyText) Chooses() bool {
	return len(t.MinHeat)+len(t.Budget)+len(t.Always)+len(t.Never)+len(t.Quota)+len(t.Remote) > 0
}

// Parse also reports whether any setting was given.
func (t PolicyText) Parse() (_ policy.Options, given bool, _ error) {
	parsed, flags := policyFlags()
	single, lists := t.fields()
	for name, text := range single {
		if *text != "" {
			lists[name] = &[]string{*text}
		}
	}
	for name, texts := range lists {
		given = given || len(*texts) > 0
		if err := set(flags.Lookup(name), *texts); err != nil {
			return parsed.Options, true, fmt.Errorf("%s: %w", strings.ReplaceAll(name, "-", "_"), err)
		}
	}
	return parsed.Options, given, nil
}
