package target

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/skipping/internal/table"
)

const (
	callsAtOnce = 16
	// grace lets a write end after an interrupt. One that is cut off may land after it has been removed.
	grace = 20 * time.Second
)

// remoteFolder is on S3, which has no rename, or on HDFS. While it is incomplete, its top and each partition
// hold a marker at which every reader fails. The one at the top also keeps other rewrites out.
type remoteFolder struct {
	store            origin.Writer
	key, spillFolder string
	// run is in every file's name and every marker's text, so a file that may or may not have been written is ours to remove.
	run string

	isClaimed bool
	// partitions and files are the keys that may have been written. The top is not among the partitions.
	partitions, files []string
	// mu guards files.
	mu sync.Mutex
}

// Remote returns the target at a key of S3 or HDFS. By default spills go to the system's temporary folder.
func Remote(ctx context.Context, store origin.Writer, key, spillFolder string, source Source) (_ Target, err error) {
	if key != "" && !fs.ValidPath(key) {
		return nil, fmt.Errorf(`%s has "//", "." or ".." in its path`, store.Root().Join(key))
	}
	t := &remoteFolder{store: store, key: key, run: strings.ToLower(rand.Text()[:12])}
	if t.spillFolder, err = source.spillFolder(cmp.Or(spillFolder, os.TempDir())); err != nil {
		return nil, err
	}
	if source.holds(ctx, store, key) {
		return nil, errInSource(store.Root().Join(key))
	}
	return t, t.checkVacant(ctx)
}

func (t *remoteFolder) checkVacant(ctx context.Context) error {
	location := t.store.Root().Join(t.key)
	if err := origin.Walk(ctx, t.store, t.key, func(origin.Object) error { return errNotEmpty(location) }); err != nil {
		if _, statErr := t.store.Stat(ctx, markerIn(t.key)); statErr == nil {
			return t.errTaken()
		}
		return err
	}
	if _, err := t.store.Stat(ctx, t.key); err == nil {
		return errNoFolder(location)
	}
	return nil
}

func (t *remoteFolder) errTaken() error {
	return fmt.Errorf("another rewrite to %s is running, or was killed; if none is running, remove that folder", t.store.Root().Join(t.key))
}

func (t *remoteFolder) SpillFolder() string { return t.spillFolder }

// Begin looks at the folder again, since reading the source's footers takes a while.
func (t *remoteFolder) Begin(ctx context.Context, folders []string) error {
	if err := cmp.Or(checkFolders(folders), t.checkVacant(ctx)); err != nil {
		return err
	}
	mark := func(folder string) error { return t.put(ctx, markerIn(folder), t.marker()) }
	err := mark(t.key)
	if errors.Is(err, origin.ErrExists) {
		return t.errTaken()
	}
	if t.isClaimed = !errors.Is(err, context.Canceled); err != nil {
		return err
	}
	for _, folder := range folders {
		if folder != "" {
			t.partitions = append(t.partitions, path.Join(t.key, folder))
		}
	}
	return forEach(t.partitions, mark)
}

func (t *remoteFolder) put(ctx context.Context, key string, content *io.SectionReader) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	writing, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cutOff) })()
	err := t.store.Create(writing, key, content)
	if errors.Is(err, origin.ErrExists) {
		// A write whose answer was lost is sent again, and then meets itself.
		if found, statErr := t.store.Stat(writing, key); statErr == nil {
			if isSame, _ := t.resembles(writing, found, content); isSame {
				return nil
			}
		}
	}
	return err
}

// Create returns a file with no name, which a kill does not leave behind.
func (t *remoteFolder) Create(folder string, number int) (*os.File, func(context.Context) error, error) {
	file, err := os.CreateTemp(t.spillFolder, ".thermocline-part-")
	if err != nil {
		return nil, nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, func(ctx context.Context) error {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		key := path.Join(t.key, folder, fmt.Sprintf("part-%05d-%s.parquet", number, t.run))
		t.mu.Lock()
		t.files = append(t.files, key)
		t.mu.Unlock()
		return t.put(ctx, key, io.NewSectionReader(file, 0, info.Size()))
	}, nil
}

func (t *remoteFolder) Commit(ctx context.Context) error {
	if err := t.checkAlone(ctx); err != nil {
		return errors.Join(err, t.Abandon(ctx))
	}
	if err := t.unmark(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("the copy in %s is complete, but cannot be read until you remove each %s: %w", t.store.Root().Join(t.key), table.UnfinishedMarker, err)
	}
	return nil
}

// checkAlone finds files that another writer has added or taken away.
func (t *remoteFolder) checkAlone(ctx context.Context) error {
	unseen := map[string]bool{}
	for _, key := range t.files {
		unseen[key] = true
	}
	err := origin.Walk(ctx, t.store, t.key, func(found origin.Object) error {
		if !unseen[found.Key] && path.Base(found.Key) != table.UnfinishedMarker {
			return fmt.Errorf("something else wrote %s during the rewrite", t.store.Root().Join(found.Key))
		}
		delete(unseen, found.Key)
		return nil
	})
	if err == nil && len(unseen) > 0 {
		err = fmt.Errorf("something else removed %s during the rewrite", t.store.Root().Join(slices.Min(slices.Collect(maps.Keys(unseen)))))
	}
	return err
}

// Abandon leaves the markers for as long as a file may be there.
func (t *remoteFolder) Abandon(ctx context.Context) error {
	if !t.isClaimed {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	err := forEach(t.files, func(key string) error { return t.store.Remove(ctx, key) })
	if err == nil {
		err = t.unmark(ctx)
	}
	if err != nil {
		return fmt.Errorf("remove what is left in %s: %w", t.store.Root().Join(t.key), err)
	}
	t.removeFolders(ctx)
	return nil
}

// removeFolders is for HDFS, where empty ones would pass for partitions without rows.
func (t *remoteFolder) removeFolders(ctx context.Context) {
	if scheme, _, _ := t.store.Root().Split(); scheme == "s3" {
		return
	}
	folders := map[string]bool{}
	for _, folder := range t.partitions {
		for ; folder != cmp.Or(t.key, "."); folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(folders))) {
		_ = t.store.Remove(ctx, folder) // one that holds another writer's files stays
	}
}

// forEach starts no more calls once one has failed.
func forEach(keys []string, call func(key string) error) error {
	calls, failed := errgroup.WithContext(context.Background())
	calls.SetLimit(callsAtOnce)
	for i := 0; i < len(keys) && failed.Err() == nil; i++ {
		calls.Go(func() error { return call(keys[i]) })
	}
	return calls.Wait()
}
