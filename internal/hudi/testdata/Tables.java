import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;

/**
 * Writes synthetic Hudi tables with Spark. After each step it copies the table to OUT/NAME/STEP, and
 * writes to OUT/NAME/STEP.files the files that Spark would read.
 *
 * <p>Arguments: OUT, then a NAME such as mor_v8 for each table.
 */
public class Tables {
  private static SparkSession spark;

  private final String name;
  private final boolean mergeOnRead;
  private final Path folder;
  private int steps;

  public static void main(String[] args) throws IOException {
    spark = SparkSession.builder().master("local[1]")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.log.level", "ERROR")
        .config("spark.sql.shuffle.partitions", "1")
        .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
        .config("spark.sql.extensions", "org.apache.spark.sql.hudi.HoodieSparkSessionExtension")
        .config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.hudi.catalog.HoodieCatalog")
        .getOrCreate();
    for (String name : Arrays.asList(args).subList(1, args.length)) {
      new Tables(Path.of(args[0]), name).write();
    }
    System.exit(0);
  }

  private Tables(Path out, String name) {
    this.name = name;
    mergeOnRead = name.startsWith("mor");
    folder = out.resolve(name).resolve("table");
  }

  private void write() throws IOException {
    List<String> settings = List.of(
        "write.table.version=" + name.substring(name.indexOf("_v") + 2),
        "write.auto.upgrade=false",
        "embed.timeline.server=false",
        "write.markers.type=DIRECT",
        "datasource.write.hive_style_partitioning=true",
        "index.bloom.num_entries=200",
        "parquet.small.file.limit=0",
        "metadata.index.column.stats.enable=true",
        "metadata.index.bloom.filter.enable=true",
        "metadata.index.bloom.filter.file.group.count=2",
        "metadata.compact.max.delta.commits=4",
        "compact.inline=false",
        "cleaner.commits.retained=2",
        "clean.commits.retained=2",
        "keep.min.commits=4",
        "keep.max.commits=5",
        "commits.archival.batch=1");
    settings.forEach(setting -> spark.sql("set hoodie." + setting));
    spark.sql("create table " + name + " (id string, n bigint, price decimal(12,3), ratio double, day date, at timestamp,"
        + " note string, region string) using hudi partitioned by (region) location '" + folder.toUri() + "'"
        + " tblproperties (primaryKey='id', preCombineField='n', type='" + (mergeOnRead ? "mor" : "cow") + "',"
        + " 'hoodie.write.table.version'='" + name.substring(name.indexOf("_v") + 2) + "')");
    step("insert", "insert into " + name + rows(0, 300));
    step("insert", "insert into " + name + rows(300, 600));
    step("update", "update " + name + " set n = n + 1000 where n < 20");
    step("delete", "delete from " + name + " where n between 300 and 310");
    if (mergeOnRead) {
      step("plan-compaction", "call run_compaction(op => 'schedule', table => '" + name + "', options => 'hoodie.compact.inline.max.delta.commits=1')");
      step("update", "update " + name + " set n = n + 1000 where n between 20 and 30");
      step("compact", "call run_compaction(op => 'run', table => '" + name + "')");
    }
    step("cluster", "call run_clustering(table => '" + name + "', order => 'n', selected_partitions => 'region=r0')");
    // Hudi refuses to roll back a commit that the metadata table has compacted.
    spark.sql("set hoodie.metadata.compact.max.delta.commits=100");
    step("update", "update " + name + " set ratio = -1 where n between 400 and 405");
    if (!name.endsWith("v6")) { // Hudi 1.1.1 fails on this procedure there
      String last = spark.sql("call show_commits(table => '" + name + "', limit => 1)").first().getString(0);
      step("rollback", "call rollback_to_instant(table => '" + name + "', instant_time => '" + last + "')");
    }
    spark.sql("set hoodie.metadata.compact.max.delta.commits=4");
    step("overwrite", "insert overwrite table " + name + " partition (region = 'r1')"
        + rows(600, 650).replace(", concat('r', id % 3)", ""));
    step("drop", "alter table " + name + " drop partition (region = 'r2')");
    for (int i = 0; i < 4; i++) {
      step("update", "update " + name + " set note = 'again " + i + "' where n = " + (600 + i));
    }
    step("insert", "insert into " + name + rows(700, 760));
  }

  private static String rows(int from, int to) {
    return " select concat('clé-', id, 'é'), id, cast(id * 1.125 - 50 as decimal(12,3)), id / 7, date_add('2026-01-01', cast(id as int)),"
        + " timestamp_micros(1767225600000000 + id * 1000001), if(id % 5 = 0, null, concat('note ', id)), concat('r', id % 3)"
        + " from range(" + from + ", " + to + ")";
  }

  private void step(String what, String sql) throws IOException {
    spark.sql(sql).collect();
    spark.catalog().refreshTable(name);
    Path copy = folder.resolveSibling(String.format("%02d-%s", ++steps, what));
    try (Stream<Path> paths = Files.walk(folder)) {
      for (Path path : paths.toList()) {
        Files.copy(path, copy.resolve(folder.relativize(path)));
      }
    }
    List<String> files = new ArrayList<>();
    for (String file : spark.read().format("hudi").load(folder.toString()).inputFiles()) {
      files.add(file.substring(file.indexOf(folder.toString()) + folder.toString().length() + 1));
    }
    Files.write(Path.of(copy + ".files"), files);
    System.out.println(name + " " + copy.getFileName());
  }
}
