import java.util.Arrays;
import org.apache.spark.sql.SparkSession;

/** Runs SQL statements, which are its arguments, on a Spark that has Hudi. */
public class Cluster {
  public static void main(String[] statements) {
    SparkSession spark = SparkSession.builder().master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.log.level", "ERROR")
        .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
        .config("spark.sql.extensions", "org.apache.spark.sql.hudi.HoodieSparkSessionExtension")
        .config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.hudi.catalog.HoodieCatalog")
        .getOrCreate();
    spark.sql("SET hoodie.embed.timeline.server=false");
    spark.sql("SET hoodie.write.markers.type=DIRECT");
    Arrays.stream(statements).forEach(spark::sql);
    System.exit(0);
  }
}
