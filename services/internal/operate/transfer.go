package operate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	strict "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	// FileVersion is the version of an OverrideFile.
	FileVersion = 1
	// MaxFileBytes bounds an OverrideFile, and any other JSON that is sent.
	MaxFileBytes = 1 << 20
)

// OverrideFile is exported pins and bans. A later entry wins over an earlier one.
type OverrideFile struct {
	Version   int        `json:"version"`
	Overrides []Override `json:"overrides"`
}

// Write puts each entry on a line, so that two exports can be compared.
func (f OverrideFile) Write(out io.Writer) error {
	text := fmt.Appendf(nil, "{\"version\":%d,\"overrides\":[", f.Version)
	for i, override := range f.Overrides {
		entry, err := json.Marshal(override)
		if err != nil {
			return err
		}
		text = fmt.Appendf(text, "%s\n%s", ","[:min(i, 1)], entry)
	}
	_, err := out.Write(append(text, "\n]}\n"...))
	return err
}

// ReadJSON reads a document of at most MaxFileBytes. It refuses a field that is unknown or repeated,
// since either would be lost without a word.
func ReadJSON(in io.Reader, into any) error {
	text, err := readText(in)
	if err != nil {
		return err
	}
	return unmarshal(text, into, strict.RejectUnknownMembers(true))
}

func readText(in io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), MaxFileBytes+1))
	if len(text) > MaxFileBytes {
		return nil, Errorf(TooLarge, "it is larger than 1 MiB")
	}
	return text, err
}

func unmarshal(text []byte, into any, options ...strict.Options) error {
	err := strict.Unmarshal(text, into, append(options, strict.MatchCaseInsensitiveNames(true))...)
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")) }
	if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return Errorf(Invalid, "line %d is not JSON in UTF-8: %v", line(fault.ByteOffset), fault.Err)
	}
	if fault, ok := errors.AsType[*strict.SemanticError](err); ok {
		return Errorf(Invalid, "line %d, at %.100q: %.200s", line(fault.ByteOffset), fault.JSONPointer, cmp.Or(fault.Err, errors.New("the value has the wrong type")))
	}
	return mark(Invalid, err)
}

// ReadOverrideFile reads and checks a whole file.
func ReadOverrideFile(in io.Reader) (file OverrideFile, err error) {
	text, err := readText(in)
	if err != nil {
		return file, err
	}
	// The version comes first, since a later one may have other fields.
	var head struct {
		Version int `json:"version"`
	}
	if err := unmarshal(text, &head); err != nil {
		return file, err
	}
	if err := checkVersion(head.Version); err != nil {
		return file, err
	}
	if err := unmarshal(text, &file, strict.RejectUnknownMembers(true)); err != nil {
		return file, err
	}
	for i := range file.Overrides {
		file.Overrides[i].Kind = strings.ToLower(file.Overrides[i].Kind)
	}
	_, err = file.parse(time.Now())
	return file, err
}

func checkVersion(version int) error {
	switch version {
	case FileVersion:
		return nil
	case 0:
		return Errorf(Invalid, `it has no version, so it is not what "thermocline tag export" writes`)
	}
	return Errorf(Invalid, "it has the version %d, and this release reads %d", version, FileVersion)
}

func (f OverrideFile) parse(now time.Time) ([]lake.Override, error) {
	overrides := make([]lake.Override, len(f.Overrides))
	for i, entry := range f.Overrides {
		var err error
		if overrides[i], err = entry.parse(now); err != nil {
			return nil, Errorf(Invalid, "entry %d: %v", i+1, err)
		}
	}
	return overrides, checkVersion(f.Version)
}

func (o Override) parse(now time.Time) (parsed lake.Override, err error) {
	kind, target := strings.ToLower(o.Kind), strings.TrimSpace(o.Target)
	parsed = lake.Override{Cluster: o.Cluster, Ban: kind == Ban, Expires: lake.Never, Who: cmp.Or(o.By, "an import"), When: cmp.Or(o.At, now).UTC()}
	if kind != Pin && kind != Ban {
		return parsed, fmt.Errorf("the kind %.100q is neither pin nor ban", o.Kind)
	}
	if o.Expires != "" && !strings.EqualFold(o.Expires, "never") {
		if parsed.Expires, err = time.Parse(time.RFC3339, strings.ToUpper(o.Expires)); err != nil || parsed.Expires.After(lake.Never) {
			return parsed, fmt.Errorf("the expiry %.100q is neither never nor a time such as 2026-12-01T10:00:00Z", o.Expires)
		}
		parsed.Expires = parsed.Expires.UTC().Truncate(time.Second)
	}
	if err := (Scope{Cluster: o.Cluster, At: parsed.When}).check(); err != nil {
		return parsed, err
	}
	parsed.Target, err = ClearRequest{Target: target, By: o.By}.parse()
	return parsed, err
}

// ImportRequest is a file, with the time to take as now.
type ImportRequest struct {
	OverrideFile
	At time.Time `json:"at,omitzero"`
}

// Imported counts a file's entries.
type Imported struct {
	Pins int `json:"pins"`
	Bans int `json:"bans"`
	// Ended ones were left out.
	Ended int `json:"ended"`
	Logged
}

// Import implements Operator. It records all of a file's pins and bans or none, as if each were set in
// turn. The next plan acts on them.
func (l *Local) Import(ctx context.Context, request ImportRequest) (imported Imported, err error) {
	scope := Scope{At: request.At}
	db, err := l.open(scope)
	if err != nil {
		return imported, err
	}
	now := l.now(scope)
	overrides, err := request.parse(now)
	if err != nil {
		return imported, err
	}
	overrides = slices.DeleteFunc(overrides, func(o lake.Override) bool { return !o.Expires.After(now) })
	defer l.snapshots.outdate()
	if err := db.Update(ctx, func(tx *store.Tx) error { return tx.PutOverrides(ctx, overrides) }); err != nil {
		return imported, err
	}
	for _, o := range overrides {
		if o.Ban {
			imported.Bans++
		}
	}
	log, warnings := l.record()
	l.warnOfUnknown(ctx, log, overrides)
	imported.Pins, imported.Ended, imported.Logged = len(overrides)-imported.Bans, len(request.Overrides)-len(overrides), *warnings.kept
	return imported, nil
}

// warnOfUnknown does not refuse them: a restore must not fail for a partition that was dropped since.
func (l *Local) warnOfUnknown(ctx context.Context, log *slog.Logger, overrides []lake.Override) {
	if l.backends.Catalog == nil {
		return
	}
	names := map[lake.Table][]string{}
	for _, o := range overrides {
		known, asked := names[o.Target.Table]
		if !asked {
			var err error
			if known, err = l.backends.Catalog.PartitionNames(ctx, o.Target.Table); err != nil {
				log.Warn("the names were not checked against the catalog", "error", err)
				return
			}
			names[o.Target.Table] = known
		}
		if _, exists := slices.BinarySearch(known, o.Target.Name); !exists && (o.Target.Name != lake.UnknownPartitions || len(known) == 0) {
			log.Warn("a pin or a ban matches no partition in the catalog", "target", o.Target.Target())
		}
	}
}
