package hotset

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/thermocline/thermocline/internal/nodeapi"
)

const (
	savedName   = "hot-set.json"
	savedFormat = 1
)

type savedSet struct {
	Format int            `json:"format"`
	Set    nodeapi.HotSet `json:"set"`
}

// save writes the sets' union to each dir. It does not sync: a lost copy only leaves pages to age out.
func save(dirs []string, sets ...set) error {
	var union nodeapi.HotSet
	numbers := map[*nodeapi.Quota]int{nil: 0}
	for _, s := range sets {
		for location, t := range s {
			if _, numbered := numbers[t.quota]; !numbered {
				union.Quotas = append(union.Quotas, *t.quota)
				numbers[t.quota] = len(union.Quotas)
			}
			union.Locations = append(union.Locations, nodeapi.HotLocation{Location: location, Hudi: t.hudi, AsRead: t.asRead, Quota: numbers[t.quota]})
		}
	}
	content, err := json.Marshal(savedSet{savedFormat, union})
	if err != nil {
		return err
	}
	var failures []error
	for _, dir := range dirs {
		path := filepath.Join(dir, savedName)
		err := os.WriteFile(path+".new", content, 0o600)
		if err == nil {
			err = os.Rename(path+".new", path)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// restore returns the union of the copies that can be read, with an error for those that cannot.
func restore(dirs []string) (set, error) {
	union := set{}
	var failures []error
	for _, dir := range dirs {
		var saved savedSet
		content, err := os.ReadFile(filepath.Join(dir, savedName))
		if err == nil {
			err = json.Unmarshal(content, &saved)
		}
		if err == nil && saved.Format != savedFormat {
			err = fmt.Errorf("its format is %d, not %d", saved.Format, savedFormat)
		}
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				failures = append(failures, fmt.Errorf("in %s: %w", dir, err))
			}
			continue
		}
		copied, skipped := decode(saved.Set)
		maps.Copy(union, copied)
		failures = append(failures, skipped)
	}
	return union, errors.Join(failures...)
}
