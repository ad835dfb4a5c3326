package event

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
)

// runEvent is the part of OpenLineage's RunEvent that we use.
type runEvent struct {
	Type string `json:"eventType"`
	Time string `json:"eventTime"`
	Run  *struct {
		ID string `json:"runId"`
	} `json:"run"`
	Inputs  []dataset `json:"inputs"`
	Outputs []dataset `json:"outputs"`
}

type identifier struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Type      string `json:"type"`
}

type dataset struct {
	identifier
	Facets struct {
		Symlinks struct {
			Identifiers []identifier `json:"identifiers"`
		} `json:"symlinks"`
		Catalog struct {
			Name string `json:"name"`
		} `json:"catalog"`
	} `json:"facets"`
	Input struct {
		Subset struct {
			Condition *condition `json:"inputCondition"`
		} `json:"subset"`
		Statistics struct {
			Size *whole `json:"size"`
		} `json:"inputStatistics"`
	} `json:"inputFacets"`
	Output struct {
		Subset struct {
			Condition *condition `json:"outputCondition"`
		} `json:"subset"`
	} `json:"outputFacets"`
}

func parseOpenLineage(data []byte, catalogs Catalogs) (event Event, err error) {
	var e runEvent
	if err := decode(data, &e); err != nil || e.Run == nil {
		return event, err // with no run, the event describes a dataset or a job
	}
	if e.Run.ID == "" {
		return event, errors.New(`"run.runId" is missing`)
	}
	event.ID, event.Stage = e.Run.ID, Running
	// The type is optional, and a run whose events have none will announce no end.
	if slices.Contains([]string{"COMPLETE", "FAIL", "ABORT", ""}, strings.ToUpper(e.Type)) {
		event.Stage = Ended
	}
	if event.Time, err = parseTime("eventTime", e.Time); err != nil {
		return event, err
	}
	for i, input := range e.Inputs {
		scan, err := input.scan(catalogs, input.Input.Subset.Condition)
		if err != nil {
			return event, fmt.Errorf("inputs[%d]: %w", i, err)
		}
		if scan.Partitions != nil {
			event.Scans = append(event.Scans, scan)
		}
	}
	for i, output := range e.Outputs {
		scan, err := output.scan(catalogs, output.Output.Subset.Condition)
		if err != nil {
			return event, fmt.Errorf("outputs[%d]: %w", i, err)
		}
		if scan.Partitions != nil {
			event.Writes = append(event.Writes, writes(scan.Table, scan.Partitions)...)
		}
	}
	return event, nil
}

// scan has no partitions if the dataset is no table of the lake. It names no columns: the schema
// facet lists all of the table's, read or not.
func (d dataset) scan(catalogs Catalogs, subset *condition) (scan lake.Scan, err error) {
	parts := d.tableName()
	if len(parts) != 2 && len(parts) != 3 {
		return scan, nil
	}
	catalog := d.Facets.Catalog.Name
	if len(parts) == 3 {
		catalog, parts = cmp.Or(catalog, parts[0]), parts[1:]
	}
	if len(catalogs) > 0 && catalog != "" && !catalogs.has(catalog) {
		return scan, nil
	}
	if scan.Table, err = newTable(parts[0], parts[1]); err != nil {
		return scan, err
	}
	scan.Bytes = d.Input.Statistics.Size.orUnknown()
	names := subset.partitions(d.Name, maxConditionDepth)
	if len(names) == 0 {
		names = []string{lake.UnknownPartitions}
	}
	scan.Partitions, err = partitionNames(names)
	return scan, err
}

// tableName splits the metastore's name for a dataset. Spark names a table by its folder, and gives
// that name as a symlink.
func (d dataset) tableName() []string {
	for _, id := range append([]identifier{d.identifier}, d.Facets.Symlinks.Identifiers...) {
		switch {
		case strings.EqualFold(id.Type, "LOCATION"):
		case strings.HasPrefix(id.Namespace, "arn:aws:glue:"):
			return strings.Split(strings.TrimPrefix(id.Name, "table/"), "/")
		case strings.HasPrefix(id.Namespace, "hive://"), strings.EqualFold(id.Type, "TABLE"):
			return strings.Split(id.Name, ".")
		}
	}
	return nil
}
