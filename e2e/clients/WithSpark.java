import static org.apache.spark.sql.functions.col;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.TreeSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** Reads, lists and writes with Spark and its S3A. clients_test.go describes the arguments and output. */
public class WithSpark {
  private static final int MIB = 1 << 20;

  private final SparkSession spark;
  private final List<String> names;
  private final String folder;
  private final Path root;
  private final FileSystem s3;

  public static void main(String[] args) throws IOException {
    List<String> names = Files.readAllLines(Paths.get(args[0]));
    try (SparkSession spark = SparkSession.builder().master("local[2]")
        .config("spark.ui.enabled", false)
        .config("spark.log.level", "WARN")
        .config("spark.sql.sources.partitionOverwriteMode", "dynamic")
        .config("spark.hadoop.fs.s3a.endpoint.region", "us-east-1")
        .config("spark.hadoop.fs.s3a.path.style.access", true)
        .config("spark.hadoop.fs.s3a.aws.credentials.provider", "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider")
        .config("spark.hadoop.fs.s3a.multipart.size", "5M")
        .config("spark.hadoop.fs.s3a.multipart.threshold", "5M")
        .config("spark.hadoop.fs.s3a.retry.limit", 1)
        .config("spark.hadoop.fs.s3a.attempts.maximum", 1)
        .getOrCreate()) {
      for (String target : Arrays.copyOfRange(args, 1, args.length)) {
        WithSpark client = new WithSpark(spark, names, target.split(","));
        client.files();
        client.table();
        // Hadoop would keep the file system, and so this target's endpoint.
        FileSystem.closeAll();
      }
    }
  }

  private WithSpark(SparkSession spark, List<String> names, String[] target) throws IOException {
    Configuration hadoop = spark.sparkContext().hadoopConfiguration();
    hadoop.set("fs.s3a.endpoint", target[0]);
    hadoop.set("fs.s3a.access.key", target[1]);
    hadoop.set("fs.s3a.secret.key", target[2]);
    this.spark = spark;
    this.names = names;
    folder = target[3];
    root = new Path("s3a://lake/" + folder);
    s3 = root.getFileSystem(hadoop);
  }

  private void files() throws IOException {
    for (String name : names) {
      rewrite(new Path(root, "new/" + name), 3000);
    }
    byte[] large = rewrite(new Path(root, "new/large"), 11 * MIB);
    report("renamed", s3.rename(new Path(root, "new"), new Path(root, "files")));
    require(Arrays.equals(large, read(new Path(root, "files/large"), 0, large.length)), "the renamed file");
    report("deleted", s3.delete(new Path(root, "files/marks"), true));
    report("files", list());
  }

  private byte[] rewrite(Path path, int size) throws IOException {
    Random random = new Random(path.getName().hashCode());
    byte[] body = new byte[size];
    for (int version = 0; version < 2; version++) {
      random.nextBytes(body);
      try (var output = s3.create(path)) {
        output.write(body);
      }
      require(Arrays.equals(body, read(path, 0, size)), path);
      require(Arrays.equals(Arrays.copyOfRange(body, size - 50, size), read(path, size - 50, 50)), path);
    }
    return body;
  }

  private byte[] read(Path path, long offset, int length) throws IOException {
    byte[] bytes = new byte[length];
    try (var input = s3.open(path)) {
      input.readFully(offset, bytes);
    }
    return bytes;
  }

  /** The second round overwrites every partition. */
  private void table() throws IOException {
    String location = root + "/table";
    for (long factor : new long[] {1, 3}) {
      List<Row> rows = new ArrayList<>();
      for (int i = 0; i < 400; i++) {
        rows.add(RowFactory.create(factor * i, names.get(i % names.size())));
      }
      spark.createDataFrame(rows, StructType.fromDDL("id long, k string")).coalesce(1)
          .write().mode("overwrite").partitionBy("k").parquet(location);
      var table = spark.read().parquet(location).coalesce(1).sortWithinPartitions(col("id"));
      require(rows.equals(table.collectAsList()), "the first read of the table");
      require(rows.equals(table.collectAsList()), "the second read of the table");
      report("table times " + factor, list());
    }
  }

  /** Leaves out the random part of Spark's file names. */
  private TreeSet<String> list() throws IOException {
    TreeSet<String> found = new TreeSet<>();
    for (var files = s3.listFiles(root, true); files.hasNext(); ) {
      var file = files.next();
      found.add(file.getPath().toString().replaceAll("part-0.*parquet", "PART") + " " + file.getLen());
    }
    return found;
  }

  private void report(String step, Object seen) {
    System.out.println(folder + " " + step + ": " + seen.toString().replace(folder, "FOLDER"));
  }

  private static void require(boolean same, Object what) {
    if (!same) {
      throw new AssertionError(what + " differs from what was written");
    }
  }
}
