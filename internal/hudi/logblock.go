package hudi

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/avro"
)

const logMagic = "#HUDI#"

// The kinds of block that a metadata table holds.
const (
	commandBlock = 0
	deleteBlock  = 1
	hfileBlock   = 4
)

// The keys of a block's header.
const (
	instantHeader = 0
	targetHeader  = 1
	schemaHeader  = 2
)

type logBlock struct {
	kind    int64
	header  map[int64]string
	content []byte
}

// parseLog fails on a torn block. The layout is that of real files, which Hudi's specification misstates.
func parseLog(content []byte) ([]logBlock, error) {
	var blocks []logBlock
	for file := (cursor{rest: content}); len(file.rest) > 0; {
		offset := len(content) - len(file.rest)
		if string(file.take(int64(len(logMagic)))) != logMagic {
			return nil, fmt.Errorf("no log block begins at byte %d", offset)
		}
		length := file.int64()
		body := cursor{rest: file.take(length)}
		version := body.int32()
		block := logBlock{kind: body.int32(), header: parseHeader(&body)}
		block.content = body.take(body.int64())
		parseHeader(&body) // the footer
		if body.int64() != length+int64(len(logMagic)) || body.err != nil || len(body.rest) > 0 {
			return nil, fmt.Errorf("the log block at byte %d is torn", offset)
		}
		if version != 1 {
			return nil, fmt.Errorf("the log block at byte %d has the unknown version %d", offset, version)
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

func parseHeader(c *cursor) map[int64]string {
	header := map[int64]string{}
	for n := c.int32(); n > 0 && c.err == nil; n-- {
		key := c.int32()
		header[key] = string(c.take(c.int32()))
	}
	return header
}

// deleteList is the schema of a delete block, which carries none. A metadata table's ordering values are
// numbers, so the later branches of that union are left out.
var deleteList = sync.OnceValue(func() *avro.Schema {
	var wrappers []string
	for _, kind := range []string{"boolean", "int", "long"} {
		wrappers = append(wrappers, fmt.Sprintf(`{"type":"record","name":"%sWrapper","fields":[{"name":"value","type":%[1]q}]}`, kind))
	}
	return avro.MustParse(`{"type":"array","items":{"type":"record","name":"Delete","fields":[
		{"name":"key","type":["null","string"]}, {"name":"partition","type":["null","string"]},
		{"name":"order","type":["null",` + strings.Join(wrappers, ",") + `]}]}}`)
})

func (b logBlock) deletedKeys() ([]string, error) {
	content := cursor{rest: b.content}
	if version := content.int32(); version != 3 {
		return nil, fmt.Errorf("a delete block has the unknown version %d", version)
	}
	var deletes []struct {
		Key string `avro:"key"`
	}
	rest, err := deleteList().Decode(content.take(content.int32()), &deletes, avro.SkipUnknown())
	if err != nil || len(rest)+len(content.rest) > 0 {
		return nil, errors.Join(errors.New("a delete block is damaged"), err)
	}
	keys := make([]string, len(deletes))
	for i, deleted := range deletes {
		keys[i] = deleted.Key
	}
	return keys, nil
}
