import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Arguments: SOURCE, TARGET, a file with a string expression, and a list of files in SOURCE.
 *
 * <p>It copies SOURCE to TARGET, prints each new row's file and that expression, and then counts rows in the list.
 */
public class AskSpark {
  public static void main(String[] args) throws IOException {
    SparkSession spark = SparkSession.builder().master("local[1]")
        .config("spark.ui.enabled", false)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.log.level", "ERROR")
        .config("spark.sql.ansi.enabled", false)
        .config("spark.sql.shuffle.partitions", 1)
        .config("spark.sql.codegen.wholeStage", false)
        .config("spark.sql.codegen.factoryMode", "NO_CODEGEN")
        .config("spark.sql.session.timeZone", "America/St_Johns")
        .config("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
        .config("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED")
        .config("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
        .config("spark.hadoop.parquet.bloom.filter.enabled", true)
        .config("spark.hadoop.parquet.bloom.filter.max.bytes", 1024)
        .config("spark.hadoop.parquet.enable.dictionary", false)
        .getOrCreate();
    spark.read().parquet(args[0]).write().partitionBy("p", "k").parquet(args[1]);

    String answers = Files.readString(Path.of(args[2]));
    for (Row row : spark.read().parquet(args[1]).selectExpr("_metadata.file_path", answers).collectAsList()) {
      System.out.println(URI.create(row.getString(0)).getPath() + "\t" + row.getString(1));
    }

    List<String> listed = Files.readAllLines(Path.of(args[3]));
    Dataset<Row> chosen = spark.read().option("basePath", args[0]).parquet(listed.toArray(String[]::new));
    System.out.println("rows\t" + chosen.where("p IS NOT NULL AND k > 0").count());
    System.exit(0);
  }
}
