import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * Arguments: a table with the partition key x and the column id, and a file with a condition on each line.
 *
 * <p>It prints "CONDITION,ID" for each match, with x as the type that Spark infers from that folder alone, and as a string.
 */
public class AskSparkOfFolders {
  public static void main(String[] args) throws IOException {
    SparkSession spark = SparkSession.builder().master("local[1]")
        .config("spark.ui.enabled", false)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.log.level", "OFF")
        .config("spark.sql.ansi.enabled", false)
        .config("spark.sql.codegen.factoryMode", "NO_CODEGEN")
        .config("spark.sql.session.timeZone", "UTC")
        .getOrCreate();
    Map<StructType, List<Row>> byType = new HashMap<>();
    try (Stream<Path> folders = Files.list(Path.of(args[0]))) {
      for (Path folder : folders.toList()) {
        Dataset<Row> alone = spark.read().option("basePath", args[0]).parquet(folder.toString());
        byType.computeIfAbsent(alone.schema(), schema -> new ArrayList<>()).addAll(alone.collectAsList());
      }
    }
    spark.conf().set("spark.sql.sources.partitionColumnTypeInference.enabled", false);
    Dataset<Row> strings = spark.read().parquet(args[0]);
    byType.put(strings.schema(), strings.collectAsList());

    List<String> conditions = Files.readAllLines(Path.of(args[1]));
    byType.forEach((schema, rows) -> {
      Dataset<Row> table = spark.createDataFrame(rows, schema);
      for (int i = 0; i < conditions.size(); i++) {
        try {
          for (Row row : table.where(conditions.get(i)).select("id").collectAsList()) {
            System.out.println(i + "," + row.get(0));
          }
        } catch (Exception refused) {
          // A query that fails matches nothing.
        }
      }
    });
    System.exit(0);
  }
}
