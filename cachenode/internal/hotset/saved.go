package hotset

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/thermocline/thermocline/internal/lake"
)

const savedName = "hot-set.json"

// save writes the sets' union to each dir. It does not sync: a lost copy only leaves pages to age out.
func save(dirs []string, sets ...set) error {
	locations := []lake.Location{}
	for _, s := range sets {
		locations = slices.AppendSeq(locations, maps.Keys(s))
	}
	content, err := json.Marshal(locations)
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
		var locations []lake.Location
		content, err := os.ReadFile(filepath.Join(dir, savedName))
		if err == nil {
			err = json.Unmarshal(content, &locations)
		}
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				failures = append(failures, fmt.Errorf("in %s: %w", dir, err))
			}
			continue
		}
		for _, location := range locations {
			union[location] = nil
		}
	}
	return union, errors.Join(failures...)
}
