package skipping

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/skipping/internal/advice"
	"github.com/thermocline/thermocline/skipping/internal/curve"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
	"github.com/thermocline/thermocline/skipping/internal/rewrite"
	"github.com/thermocline/thermocline/skipping/internal/rows"
	"github.com/thermocline/thermocline/skipping/internal/table"
	"github.com/thermocline/thermocline/skipping/internal/target"
)

// ErrLayoutRequest marks a request that is wrong whatever the table holds.
var ErrLayoutRequest = errors.New("wrong request")

type layoutRequestError struct{ error }

func (layoutRequestError) Is(target error) bool { return target == ErrLayoutRequest }

type (
	// Advice sets a table as it is beside the best that each curve can make of it.
	Advice = advice.Advice
	// Layout is an order of a table's rows, with what each predicate reads of it.
	Layout = advice.Layout
	// RewrittenPartition is what a rewrite put in one folder.
	RewrittenPartition = rewrite.Partition
)

// AdviseRequest asks which layout would suit some predicates.
type AdviseRequest struct {
	// Source is a URL, or a folder's path.
	Source  string
	Storage origin.Options
	// Where has conditions in SQL. One that is repeated weighs more.
	Where []string
	// Files is the number in a new layout. Zero gives each partition as many as it has.
	Files       int
	SampleBytes int64
	// Progress may be nil.
	Progress func(step string, done, total int)
}

// Advise changes nothing.
func Advise(ctx context.Context, request AdviseRequest) (*Advice, error) {
	options := advice.Options{Files: request.Files, SampleBytes: request.SampleBytes, Progress: request.Progress}
	for i, text := range request.Where {
		where, err := predicate.Parse(text, nil)
		if strings.TrimSpace(text) == "" { // as a script's unset variable leaves it
			err = errors.New("it is empty")
		}
		if err != nil {
			return nil, layoutRequestError{fmt.Errorf("predicate %d: %w", i+1, err)}
		}
		options.Where = append(options.Where, where)
	}
	listing, _, err := listForLayout(ctx, request.Source, request.Storage)
	if err != nil {
		return nil, err
	}
	return advice.Advise(ctx, listing.Files, options)
}

// RewriteRequest asks for a clustered copy of a table.
type RewriteRequest struct {
	// Source and Target are URLs, or folders' paths. The target is absent or empty.
	Source, Target string
	Storage        origin.Options

	By []string
	// Curve is linear, zorder or hilbert.
	Curve string
	// Files is the number in the whole copy. Zero gives each partition as many as it has.
	Files int
	// Blooms are the columns that get bloom filters.
	Blooms []string
	// Compression is zstd, snappy, gzip or none.
	Compression string

	// Memory bounds the rows and buffers that are held. Keeping garbage within it is up to the process.
	Memory int64
	// SpillFolder is by default beside a target on this machine, and otherwise the temporary one.
	SpillFolder string
	// Progress may be nil.
	Progress func(done, total int64)
}

// Rewrite returns what it wrote to each partition. If it fails, the target is as it was.
func Rewrite(ctx context.Context, request RewriteRequest) ([]RewrittenPartition, error) {
	listing, sourceFolder, err := listForLayout(ctx, request.Source, request.Storage)
	if err != nil {
		return nil, err
	}
	if listing.Hudi != nil && listing.Hudi.RenamesColumns {
		return nil, fmt.Errorf("%s uses Hudi's schema-on-read, so its older files may know a column by another name", listing.Location)
	}
	var (
		inputs  []rewrite.Input
		instant string
	)
	for _, file := range listing.Files {
		if listing.Hudi != nil {
			instant = max(instant, strings.TrimSuffix(file.Key[strings.LastIndexByte(file.Key, '_')+1:], ".parquet"))
		}
		if len(file.Logs) > 0 {
			return nil, fmt.Errorf("%s holds changes that no Parquet file has yet: compact the table first", file.Location(file.Logs[0]))
		}
		// Hudi can name a folder by its bare value, as it does __HIVE_DEFAULT_PARTITION__.
		inputs = append(inputs, rewrite.Input{Source: rows.Source{Origin: file.Partition.Origin, Object: file.Object}, Folder: table.Visible(file.Partition.Path)})
	}
	to, err := request.openTarget(ctx, describeSource(listing, sourceFolder))
	if err != nil {
		return nil, err
	}
	written, err := rewrite.Run(ctx, inputs, to, rewrite.Options{
		By: request.By, Curve: curve.Curve(request.Curve), Files: request.Files, Blooms: request.Blooms, Compression: request.Compression,
		Instant: instant, Memory: request.Memory, Progress: request.Progress,
	})
	if err != nil {
		return nil, errors.Join(err, to.Abandon(ctx))
	}
	return written, to.Commit(ctx)
}

func describeSource(listing *table.Listing, folder string) target.Source {
	source := target.Source{Folder: folder, Location: listing.Location}
	if len(listing.Files) > 0 {
		first := &listing.Files[0]
		source.Sample = first.Object
		source.Sample.Key, _ = listing.Location.Rel(first.Location(first.Object))
	}
	return source
}

func (r RewriteRequest) openTarget(ctx context.Context, source target.Source) (target.Target, error) {
	if folder, isLocal := localFolder(r.Target); isLocal {
		return target.Folder(folder, r.SpillFolder, source)
	}
	location, err := lake.ParseLocation(r.Target)
	if err != nil {
		return nil, layoutRequestError{err}
	}
	o, key, err := table.NewStorage(r.Storage)(ctx, location)
	if err != nil {
		return nil, layoutRequestError{err}
	}
	store, isWriter := o.(origin.Writer)
	if !isWriter {
		return nil, layoutRequestError{fmt.Errorf("%s cannot be written", location)}
	}
	return target.Remote(ctx, store, key, r.SpillFolder, source)
}

// localFolder takes a path or a file:// URL.
func localFolder(address string) (folder string, isLocal bool) {
	location, err := lake.ParseLocation(address)
	if err != nil {
		return address, address != ""
	}
	scheme, host, path := location.Split()
	return "/" + path, scheme == "file" && host == ""
}

// listForLayout also returns the source's folder, if that is on this machine.
func listForLayout(ctx context.Context, address string, storage origin.Options) (_ *table.Listing, folder string, err error) {
	if path, isLocal := localFolder(address); isLocal {
		if folder, err = filepath.Abs(path); err == nil {
			folder, err = filepath.EvalSymlinks(folder)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, "", fmt.Errorf("%s is no folder here; a source is a folder or its URL, and not a table's name: %w", address, err)
		} else if err != nil {
			return nil, "", err
		}
		address = "file://" + folder
	}
	location, err := lake.ParseLocation(address)
	if err != nil {
		return nil, "", layoutRequestError{err}
	}
	listing, err := table.NewStorage(storage).List(ctx, location)
	if err != nil {
		return nil, "", err
	}
	return listing, folder, pinAll(ctx, listing.Files)
}

// pinAll gives Hudi's files their versions, so that each pass over one reads the same bytes.
func pinAll(ctx context.Context, files []table.File) error {
	const atOnce = 16
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(atOnce)
	for i, file := range files {
		if file.Key != "" && file.Version == "" {
			calls.Go(func() (err error) {
				if files[i].Object, err = file.Pin(ctx); err != nil {
					err = fmt.Errorf("read %s: %w", file.Location(file.Object), err)
				}
				return err
			})
		}
	}
	return calls.Wait()
}
