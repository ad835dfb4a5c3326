package routing

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/internal/lake"
)

const anyCluster = "*"

var errRuleForm = errors.New("want CLUSTERS=CONDITIONS, such as etl=user:airflow or bi+adhoc|etl=source:superset*&tag:fast")

// Rule sends the statements that meet all its conditions to the first of its tiers that can take them.
type Rule struct {
	text       string
	tiers      [][]string
	conditions []condition
}

type condition struct {
	values  func(*protocol.Statement) []string
	pattern *regexp.Regexp
}

var subjects = map[string]func(*protocol.Statement) []string{
	"user":   func(s *protocol.Statement) []string { return []string{s.User()} },
	"source": func(s *protocol.Statement) []string { return []string{s.Source()} },
	"tag":    (*protocol.Statement).ClientTags,
}

// ParseRule reads CLUSTERS=CONDITIONS. Clusters joined by + are one tier, and | begins the next.
func ParseRule(text string) (Rule, error) {
	targets, conditions, found := strings.Cut(text, "=")
	if !found {
		return Rule{}, errRuleForm
	}
	rule := Rule{text: text}
	for tier := range strings.SplitSeq(targets, "|") {
		clusters := strings.Split(tier, "+")
		for i := range clusters {
			if clusters[i] = strings.TrimSpace(clusters[i]); clusters[i] != anyCluster && lake.CheckCluster(clusters[i]) != nil {
				return Rule{}, errRuleForm
			}
		}
		rule.tiers = append(rule.tiers, clusters)
	}
	for each := range strings.SplitSeq(conditions, "&") {
		subject, glob, _ := strings.Cut(each, ":")
		values, glob := subjects[strings.ToLower(strings.TrimSpace(subject))], strings.TrimSpace(glob)
		pattern, err := regexp.Compile("(?is)^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*") + "$")
		if values == nil || glob == "" || err != nil {
			return Rule{}, fmt.Errorf("%.100q is no condition; want user:PATTERN, source:PATTERN or tag:PATTERN", each)
		}
		rule.conditions = append(rule.conditions, condition{values, pattern})
	}
	return rule, nil
}

func (r Rule) String() string { return r.text }

// Clusters are those that it names.
func (r Rule) Clusters() []string {
	return slices.DeleteFunc(slices.Concat(r.tiers...), func(cluster string) bool { return cluster == anyCluster })
}

func (r Rule) matches(statement *protocol.Statement) bool {
	for _, c := range r.conditions {
		if !slices.ContainsFunc(c.values(statement), c.pattern.MatchString) {
			return false
		}
	}
	return true
}
