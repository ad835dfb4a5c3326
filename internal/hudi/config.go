package hudi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"

	"github.com/thermocline/thermocline/internal/origin"
)

const (
	metaFolder     = ".hoodie"
	propertiesFile = metaFolder + "/hoodie.properties"
)

// Config is what hoodie.properties says of a table.
type Config struct {
	// TableVersion is 6, 8 or 9.
	TableVersion    int
	MergeOnRead     bool
	PartitionFields []string
	RecordKeyFields []string

	baseFormat string
	// timeline and history are folders within the table.
	timeline, history string
	// indexes are the finished partitions of the metadata table.
	indexes      []string
	keyGenerator keyGenerator
	// plainFields are the partition fields whose folders are named by their values.
	plainFields           []string
	hiveStyle, urlEncoded bool
}

// completesByName reports whether instants carry their completion time, by which logs then join a slice.
func (c Config) completesByName() bool { return c.TableVersion >= 8 }

// readConfig turns to the backup, which a writer keeps while it replaces the file.
func readConfig(ctx context.Context, table folder) (Config, error) {
	read := func(name string) (Config, error) {
		content, err := table.readNamed(ctx, name)
		if err != nil {
			return Config{}, err
		}
		return parseConfig(content)
	}
	config, err := read(propertiesFile)
	if err == nil || errors.Is(err, ErrUnsupported) {
		return config, table.blame(table.prefix+propertiesFile, err)
	}
	if config, err := read(propertiesFile + ".backup"); err == nil {
		return config, nil
	}
	// The writer may have finished, and deleted the backup, between the two reads.
	if config, err = read(propertiesFile); errors.Is(err, origin.ErrNotFound) {
		return config, table.withoutProperties(ctx)
	}
	return config, table.blame(table.prefix+propertiesFile, err)
}

// withoutProperties keeps a table that has lost the file from passing for a plain folder.
func (f folder) withoutProperties(ctx context.Context) error {
	page, err := f.storage.List(ctx, origin.Query{Prefix: f.sub(metaFolder).prefix, Limit: 1})
	switch {
	case err != nil:
		return err
	case page.Len() > 0:
		return f.blame(f.prefix+propertiesFile, errors.New("it is missing"))
	}
	return fmt.Errorf("%s is %w: it has no %s", f, ErrNotTable, propertiesFile)
}

func parseConfig(content []byte) (Config, error) {
	loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
	all, err := loader.LoadBytes(bytes.TrimPrefix(content, []byte("\uFEFF")))
	if err != nil {
		return Config{}, err
	}
	var used []string
	get := func(key string) string {
		used = append(used, "hoodie."+key)
		value, _ := all.Get("hoodie." + key)
		return strings.TrimSpace(value)
	}
	list := func(key string) []string {
		return strings.FieldsFunc(get(key), func(r rune) bool { return r == ',' || r == ' ' })
	}
	isSet := func(key string) bool { return strings.EqualFold(get(key), "true") }

	version, kind, name := get("table.version"), strings.ToUpper(get("table.type")), get("table.name")
	switch {
	case version == "":
		return Config{}, errors.New("it has no hoodie.table.version, so it is cut short or from before Hudi 0.6")
	case !slices.Contains([]string{"6", "8", "9"}, version):
		return Config{}, fmt.Errorf("table version %.20s is %w: versions 6, 8 and 9 are", version, ErrUnsupported)
	case kind != "COPY_ON_WRITE" && kind != "MERGE_ON_READ":
		return Config{}, fmt.Errorf("hoodie.table.type is %.40q, not COPY_ON_WRITE or MERGE_ON_READ", kind)
	case !strings.EqualFold(cmp.Or(get("table.format"), "native"), "native"):
		return Config{}, fmt.Errorf("the table format %.40q is %w: only the native one is", get("table.format"), ErrUnsupported)
	case get("bootstrap.base.path") != "":
		return Config{}, fmt.Errorf("a bootstrapped table is %w: its rows lie outside it", ErrUnsupported)
	case name == "":
		return Config{}, errors.New("it has no hoodie.table.name, so it is cut short")
	}
	if sum := get("table.checksum"); sum != "" && !matchesChecksum(sum, get("database.name"), name) {
		return Config{}, errors.New("hoodie.table.checksum does not match the table's name")
	}
	config := Config{
		MergeOnRead: kind == "MERGE_ON_READ", RecordKeyFields: list("table.recordkey.fields"),
		baseFormat: strings.ToLower(cmp.Or(get("table.base.file.format"), "parquet")),
		timeline:   metaFolder, indexes: list("table.metadata.partitions"),
		keyGenerator: keyGeneratorOf(get("table.keygenerator.class"), get("table.keygenerator.type")),
		hiveStyle:    isSet("datasource.write.hive_style_partitioning"), urlEncoded: isSet("datasource.write.partitionpath.urlencode"),
	}
	if config.TableVersion, _ = strconv.Atoi(version); config.completesByName() {
		config.timeline += "/" + cmp.Or(get("timeline.path"), "timeline")
		config.history = config.timeline + "/" + cmp.Or(get("timeline.history.path"), "history")
	}
	config.setPartitionFields(list("table.partition.fields"))
	// Without these, a folder's name cannot be read with certainty.
	if get("datasource.write.hive_style_partitioning") == "" || get("datasource.write.partitionpath.urlencode") == "" ||
		isSet("datasource.write.slash.separated.date.partitioning") {
		config.plainFields = nil
	}
	if keys := all.Keys(); !bytes.ContainsAny(content[len(content)-1:], "\r\n") && slices.Contains(used, keys[len(keys)-1]) {
		return Config{}, fmt.Errorf("it has no line end after %s, so that value may be cut short", keys[len(keys)-1])
	}
	return config, nil
}

func matchesChecksum(sum, database, table string) bool {
	return sum == strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(database+"."+table))), 10)
}
