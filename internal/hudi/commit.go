package hudi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"golang.org/x/sync/errgroup"
)

// commit is what a completed write says of itself.
type commit struct {
	// written has the least size of each file.
	written  listing
	replaced []fileGroup
	// renames is set by schema-on-read, under which a column's name in a file may not be its name now.
	renames bool
}

// commitCache holds the active commits of one timeline, by their files' keys and versions.
type commitCache map[[2]string]commit

// advance reads the commits that it lacks, and forgets those that have left the timeline.
func (c *commitCache) advance(ctx context.Context, t *timeline) ([]commit, error) {
	instants := t.commits()
	commits := make([]commit, len(instants))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for n, i := range instants {
		var known bool
		if commits[n], known = (*c)[[2]string{i.file.Key, i.file.Version}]; known {
			continue
		}
		reads.Go(func() error {
			content, err := t.table.read(ctx, i.file)
			// Hudi takes an empty commit for one that wrote nothing. A replacecommit has to name its victims.
			if err == nil && (len(content) > 0 || i.action == "replacecommit") {
				commits[n], err = parseCommit(content)
			}
			return t.table.blame(i.file.Key, err)
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	*c = make(commitCache, len(commits))
	for n, i := range instants {
		(*c)[[2]string{i.file.Key, i.file.Version}] = commits[n]
	}
	return commits, nil
}

func parseCommit(content []byte) (_ commit, err error) {
	var stored struct {
		Writes map[string][]struct {
			Path string `json:"path" avro:"path"`
			// Size is the whole file's, even if the commit only appended to it.
			Size int64 `json:"fileSizeInBytes" avro:"fileSizeInBytes"`
		} `json:"partitionToWriteStats" avro:"partitionToWriteStats"`
		Replaced map[string][]string `json:"partitionToReplaceFileIds" avro:"partitionToReplaceFileIds"`
		Extra    map[string]string   `json:"extraMetadata" avro:"extraMetadata"`
	}
	if bytes.HasPrefix(content, []byte("Obj\x01")) {
		err = decodeContainer(content, &stored)
	} else {
		err = json.Unmarshal(content, &stored)
	}
	if err != nil {
		return commit{}, fmt.Errorf("the commit is damaged: %w", err)
	}
	parsed := commit{written: listing{}, renames: stored.Extra["latest_schema"] != ""}
	for _, writes := range stored.Writes {
		for _, write := range writes {
			if path := strings.TrimPrefix(write.Path, "/"); path != "" {
				parsed.written[path] = max(parsed.written[path], write.Size)
			}
		}
	}
	for partition, ids := range stored.Replaced {
		for _, id := range ids {
			parsed.replaced = append(parsed.replaced, fileGroup{partition, id})
		}
	}
	return parsed, nil
}

// decodeContainer reads the one record of an Avro container file.
func decodeContainer(content []byte, record any) error {
	reader, err := ocf.NewReader(bytes.NewReader(content), ocf.WithDecodeOpts(avro.SkipUnknown()),
		ocf.WithMaxBlockBytes(int64(len(content))), ocf.WithMaxDecompressedBlockBytes(max(int64(len(content)), maxBlockBytes)))
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	if err = reader.Decode(record); errors.Is(err, io.EOF) {
		return errors.New("it ends before its record")
	}
	return err
}
