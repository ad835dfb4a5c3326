package orders

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/thermocline/thermocline/internal/nodeapi"
)

const (
	savedName   = "switches.json"
	savedFormat = 1
)

type savedSwitches struct {
	Format   int              `json:"format"`
	Switches nodeapi.Switches `json:"switches"`
}

// restore returns the newest copy that can be read, with an error for those that cannot.
func restore(dirs []string) (newest nodeapi.Switches, failures error) {
	for _, dir := range dirs {
		var saved savedSwitches
		content, err := os.ReadFile(filepath.Join(dir, savedName))
		if err == nil {
			err = json.Unmarshal(content, &saved)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			failures = errors.Join(failures, fmt.Errorf("in %s: %w", dir, err))
		case saved.Format != savedFormat:
			failures = errors.Join(failures, fmt.Errorf("in %s: its format is %d, not %d", dir, saved.Format, savedFormat))
		case saved.Switches.Revision > newest.Revision:
			newest = saved.Switches
		}
	}
	return newest, failures
}

// save reports whether any disk has the switches for good.
func save(dirs []string, switches nodeapi.Switches) (saved bool, failures error) {
	content, err := json.Marshal(savedSwitches{savedFormat, switches})
	if err != nil {
		return false, err
	}
	for _, dir := range dirs {
		err := replace(filepath.Join(dir, savedName), content)
		saved, failures = saved || err == nil, errors.Join(failures, err)
	}
	return saved, failures
}

func replace(path string, content []byte) error {
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
