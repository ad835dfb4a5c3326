package hudi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/thermocline/thermocline/internal/origin"
)

const (
	metadataFolder = metaFolder + "/metadata"
	filesIndex     = "files"
	allPartitions  = "__all_partitions__"
	// rootPartition is the metadata table's name for the table's own folder.
	rootPartition = "."
)

// index is one partition of the metadata table, which is itself a merge-on-read table.
type index struct {
	data, own *timeline
	slices    []Slice
	objects   map[string]origin.Object
	schemas   map[string]*avro.Schema
}

// openIndex needs the table's turn.
func (t *Table) openIndex(ctx context.Context, data *timeline, name string) (*index, error) {
	own, err := readTimeline(ctx, t.folder.sub(metadataFolder))
	if err != nil {
		return nil, err
	}
	view, err := t.metadata.view(ctx, own)
	if err != nil {
		return nil, err
	}
	objects, err := own.table.sub(name).children(ctx)
	if err != nil {
		return nil, err
	}
	x := &index{data: data, own: own, objects: map[string]origin.Object{}, schemas: map[string]*avro.Schema{}}
	listed := listing{}
	for _, object := range objects {
		x.objects[object.Key], listed[object.Key[len(own.table.prefix):]] = object, object.Size
	}
	x.slices, err = view.slices(ctx, listed, func(partition string) bool { return partition == name })
	if err == nil && len(x.slices) == 0 {
		err = fmt.Errorf("%s has no committed file", own.table.sub(name))
	}
	return x, err
}

// recordVisitor is given each record in the order of its writing. A deleted key has no decode.
type recordVisitor func(key string, decode func(into any) error) error

// replay visits the records whose keys have one of the prefixes.
func (x *index) replay(ctx context.Context, prefixes []string, visit recordVisitor) error {
	for _, slice := range x.slices {
		if key := slice.Base.Key; key != "" {
			if err := x.replayHFile(x.own.table.open(ctx, x.objects[key]), "", prefixes, visit); err != nil {
				return x.own.table.blame(key, err)
			}
		}
		logs, err := x.readLogs(ctx, slice.Logs)
		if err != nil {
			return err
		}
		for i, blocks := range logs {
			for _, block := range blocks {
				if err := x.replayBlock(block, prefixes, visit); err != nil {
					return x.own.table.blame(slice.Logs[i].Key, err)
				}
			}
		}
	}
	return nil
}

// readLogs returns each log's blocks that count. The metadata table commits first, so its newest block
// may be of a write that never completes.
func (x *index) readLogs(ctx context.Context, files []File) ([][]logBlock, error) {
	logs := make([][]logBlock, len(files))
	for i, file := range files {
		content, err := x.own.table.read(ctx, x.objects[file.Key])
		var blocks []logBlock
		if err == nil {
			blocks, err = parseLog(content)
		}
		if err != nil {
			return nil, x.own.table.blame(file.Key, err)
		}
		for _, block := range blocks {
			time := block.header[instantHeader]
			if block.kind == commandBlock { // the only command is to roll back
				for j := range logs[:i+1] {
					logs[j] = slices.DeleteFunc(logs[j], func(b logBlock) bool { return b.header[instantHeader] == block.header[targetHeader] })
				}
			} else if x.own.isCommitted(time) && !x.data.isPending(time) {
				logs[i] = append(logs[i], block)
			}
		}
	}
	return logs, nil
}

func (x *index) replayBlock(block logBlock, prefixes []string, visit recordVisitor) error {
	switch block.kind {
	case hfileBlock:
		content := io.NewSectionReader(bytes.NewReader(block.content), 0, int64(len(block.content)))
		return x.replayHFile(content, block.header[schemaHeader], prefixes, visit)
	case deleteBlock:
		keys, err := block.deletedKeys()
		for _, key := range keys {
			if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
				err = errors.Join(err, visit(key, nil))
			}
		}
		return err
	}
	return fmt.Errorf("a log block is of the unexpected type %d", block.kind)
}

func (x *index) replayHFile(file *io.SectionReader, schemaText string, prefixes []string, visit recordVisitor) error {
	opened, err := openHFile(file)
	if err != nil {
		return err
	}
	schemaText = cmp.Or(schemaText, opened.schema)
	if x.schemas[schemaText] == nil {
		if x.schemas[schemaText], err = avro.Parse(schemaText); err != nil {
			return fmt.Errorf("the records' schema is damaged: %w", err)
		}
	}
	schema := x.schemas[schemaText]
	for _, prefix := range prefixes {
		err := opened.scan(prefix, func(key string, value []byte) error {
			if len(value) == 0 {
				return visit(key, nil)
			}
			return visit(key, func(into any) error {
				rest, err := schema.Decode(value, into, avro.SkipUnknown(), avro.TaggedUnions())
				if err == nil && len(rest) > 0 {
					err = errors.New("a record is longer than its schema says")
				}
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// listFromMetadata returns what storage would list, dead files included.
func (t *Table) listFromMetadata(ctx context.Context, data *timeline) (listing, error) {
	files, err := t.openIndex(ctx, data, filesIndex)
	if err != nil {
		return nil, err
	}
	folders := map[string]listing{}
	err = files.replay(ctx, []string{""}, func(key string, decode func(any) error) error {
		if decode == nil {
			delete(folders, key)
			return nil
		}
		var record struct {
			Entries map[string]struct {
				Size    int64 `avro:"size"`
				Deleted bool  `avro:"isDeleted"`
			} `avro:"filesystemMetadata"`
		}
		if err := decode(&record); err != nil {
			return err
		}
		if folders[key] == nil {
			folders[key] = listing{}
		}
		for name, entry := range record.Entries {
			if folders[key][name] = max(folders[key][name], entry.Size); entry.Deleted {
				delete(folders[key], name)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if folders[allPartitions] == nil && len(folders) > 0 {
		return nil, fmt.Errorf("%s has no list of partitions", files.own.table.sub(filesIndex))
	}
	listed := listing{}
	for partition := range folders[allPartitions] {
		prefix := partition + "/"
		if partition == rootPartition {
			prefix = ""
		}
		for name, size := range folders[partition] {
			listed[prefix+name] = size
		}
	}
	return listed, nil
}
