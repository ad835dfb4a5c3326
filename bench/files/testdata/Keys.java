import org.apache.spark.sql.SparkSession;

/** Writes, in the folder given, a synthetic Hudi table of 8 files whose keys are in no order. */
public class Keys {
  public static void main(String[] args) {
    SparkSession spark = SparkSession.builder().master("local[1]")
        .config("spark.ui.enabled", false)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.log.level", "ERROR")
        .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
        .getOrCreate();
    spark.range(0, 80_000, 1, 8).selectExpr("md5(cast(id AS string)) AS key", "id AS n")
        .write().format("hudi")
        .option("hoodie.table.name", "keys")
        .option("hoodie.datasource.write.recordkey.field", "key")
        .option("hoodie.datasource.write.operation", "bulk_insert")
        .option("hoodie.bulkinsert.shuffle.parallelism", 8)
        .option("hoodie.embed.timeline.server", false)
        .option("hoodie.write.markers.type", "DIRECT")
        .save("file://" + args[0]);
    System.exit(0);
  }
}
