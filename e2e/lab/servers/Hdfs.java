import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/** Runs both HDFS daemons in one JVM. MiniDFSCluster would too, but it needs JUnit and Mockito. */
public class Hdfs {
  public static void main(String[] args) {
    try {
      DefaultMetricsSystem.setMiniClusterMode(true);
      Path formatted = Path.of("formatted");
      if (!Files.exists(formatted)) {
        NameNode.format(new HdfsConfiguration());
        Files.createFile(formatted);
      }
      NameNode nameNode = NameNode.createNameNode(new String[0], new HdfsConfiguration());
      DataNode.createDataNode(new String[0], new HdfsConfiguration());
      nameNode.join();
    } catch (Throwable failure) {
      // The NameNode's threads would keep a half-started server alive.
      failure.printStackTrace();
      System.exit(1);
    }
  }
}
