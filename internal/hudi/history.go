package hudi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/internal/origin"
)

// history finds when archived instants completed. That never changes, so it keeps what it was last asked.
type history map[string]string

// recall makes sure of these instants. One that the archive has dropped completed when it began, as for Hudi.
func (h *history) recall(ctx context.Context, t *timeline, times map[string]bool) error {
	known, missing := history{}, map[string]bool{}
	for time := range times {
		if known[time] = (*h)[time]; known[time] == "" {
			known[time], missing[time] = time, true
		}
	}
	if len(missing) > 0 {
		found, err := readHistory(ctx, t.table.sub(t.config.history), missing)
		if err != nil {
			return err
		}
		maps.Copy(known, found)
	}
	*h = known
	return nil
}

// manifestNumber is empty if nothing has been archived.
func manifestNumber(ctx context.Context, archive folder) (string, error) {
	version, err := archive.readNamed(ctx, "_version_")
	if errors.Is(err, origin.ErrNotFound) {
		return newestManifest(ctx, archive)
	}
	number := strings.TrimSpace(string(version))
	if err == nil && (number == "" || strings.Trim(number, "0123456789") != "") {
		err = errors.New("it does not hold a number")
	}
	return number, archive.blame(archive.prefix+"_version_", err)
}

// newestManifest stands in for a _version_ that is lost or being replaced, as it does for Hudi.
func newestManifest(ctx context.Context, archive folder) (number string, _ error) {
	files, err := archive.children(ctx)
	newest := -1
	for _, file := range files {
		digits, isManifest := strings.CutPrefix(file.Key, archive.prefix+"manifest_")
		if n, fault := strconv.Atoi(digits); isManifest && fault == nil && n > newest {
			newest, number = n, digits
		}
	}
	return number, err
}

func readHistory(ctx context.Context, archive folder, times map[string]bool) (history, error) {
	number, err := manifestNumber(ctx, archive)
	if err != nil || number == "" {
		return nil, err
	}
	var manifest struct{ Files []struct{ FileName string } }
	content, err := archive.readNamed(ctx, "manifest_"+number)
	if err == nil {
		err = json.Unmarshal(content, &manifest)
	}
	if err != nil {
		return nil, archive.blame(archive.prefix+"manifest_"+number, err)
	}
	found := history{}
	for _, file := range manifest.Files {
		if !spansAny(file.FileName, times) {
			continue
		}
		object, err := archive.storage.Stat(ctx, archive.prefix+file.FileName)
		if err == nil {
			err = found.add(archive.open(ctx, object), times)
		}
		if err != nil {
			return nil, archive.blame(archive.prefix+file.FileName, err)
		}
	}
	return found, nil
}

// spansAny goes by the name FIRST_LAST_LEVEL.parquet.
func spansAny(name string, times map[string]bool) bool {
	first, rest, _ := strings.Cut(name, "_")
	last, _, _ := strings.Cut(rest, "_")
	for time := range times {
		if first <= time && time <= last {
			return true
		}
	}
	return false
}

func (h history) add(file *io.SectionReader, times map[string]bool) (err error) {
	defer func() {
		if fault := recover(); fault != nil { // the library's way with some damage
			err = fmt.Errorf("the Parquet file is damaged: %v", fault)
		}
	}()
	if _, err := columns.ReadFooter(file, file.Size(), nil); err != nil {
		return err
	}
	opened, err := parquet.OpenFile(file, file.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	type row struct {
		Time      string `parquet:"instantTime,optional"`
		Completed string `parquet:"completionTime,optional"`
	}
	reader := parquet.NewGenericReader[row](opened)
	defer func() { _ = reader.Close() }()
	for rows := make([]row, 256); ; {
		n, err := reader.Read(rows)
		for _, r := range rows[:n] {
			if times[r.Time] && r.Completed != "" {
				h[strings.Clone(r.Time)] = strings.Clone(r.Completed)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
