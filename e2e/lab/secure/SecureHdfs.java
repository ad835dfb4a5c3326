import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import org.apache.commons.io.FileUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyShell;
import org.apache.hadoop.crypto.key.kms.server.KMSWebServer;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.client.HdfsDataOutputStream;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hdfs.tools.CryptoAdmin;
import org.apache.hadoop.hdfs.tools.DFSAdmin;
import org.apache.hadoop.hdfs.tools.DFSHAAdmin;
import org.apache.hadoop.hdfs.tools.ECAdmin;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs two NameNodes, three DataNodes and a key server in one JVM. It says "ok" once they serve,
 * and after each line of input, which is a command with tabs between its words. A failure ends it.
 */
public class SecureHdfs {
  static final int DATA_NODES = 3;
  static final Map<String, NameNode> nameNodes = new HashMap<>();

  public static void main(String[] args) {
    PrintStream replies = System.out;
    System.setOut(System.err);
    try {
      startCluster();
      replies.println("ok");
      BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
      for (String line; (line = commands.readLine()) != null; replies.println("ok")) {
        String[] words = line.split("\t");
        run(words[0], Arrays.copyOfRange(words, 1, words.length));
      }
    } catch (Throwable failure) {
      fail(failure);
    }
    // The data is thrown away, so an orderly stop would only take time.
    Runtime.getRuntime().halt(0);
  }

  static void fail(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  static void startCluster() throws Exception {
    DefaultMetricsSystem.setMiniClusterMode(true);
    UserGroupInformation.setConfiguration(new HdfsConfiguration());
    UserGroupInformation.loginUserFromKeytab("hdfs/localhost", "servers.keytab");
    Thread keyServer = new Thread(() -> {
      try {
        KMSWebServer.main(new String[0]);
      } catch (Throwable failure) {
        fail(failure);
      }
    });
    keyServer.start();
    // Its main method joins the web server once that has started.
    await(() -> Arrays.stream(keyServer.getStackTrace()).anyMatch(call ->
        call.getClassName().equals(KMSWebServer.class.getName()) && call.getMethodName().equals("join")));

    NameNode.format(settingsOf("nn1"));
    FileUtils.copyDirectory(new File("nn1"), new File("nn2"));
    run("start", "nn1");
    run("start", "nn2");
    for (int i = 1; i <= DATA_NODES; i++) {
      DataNode.createDataNode(new String[0], settingsOf("dn" + i));
    }
    run("await", "nn1");
    run("await", "nn2");
    run("haadmin", "-transitionToActive", "nn1");
  }

  static Configuration settingsOf(String daemon) {
    Configuration settings = new HdfsConfiguration();
    String folder = new File(daemon).toURI().toString();
    settings.set("dfs.ha.namenode.id", daemon);
    settings.set("dfs.namenode.name.dir", folder);
    settings.set("dfs.datanode.data.dir", folder);
    return settings;
  }

  static void await(java.util.function.BooleanSupplier condition) throws InterruptedException {
    for (int tries = 0; !condition.getAsBoolean(); tries++) {
      if (tries == 3000) {
        throw new IllegalStateException("gave up waiting");
      }
      Thread.sleep(50);
    }
  }

  static void run(String command, String... args) throws Exception {
    Configuration settings = new HdfsConfiguration();
    switch (command) {
      case "dfs" -> runTool(settings, new FsShell(), args);
      case "dfsadmin" -> runTool(settings, new DFSAdmin(settings), args);
      case "haadmin" -> runTool(settings, new DFSHAAdmin(), args);
      case "ec" -> runTool(settings, new ECAdmin(settings), args);
      case "crypto" -> runTool(settings, new CryptoAdmin(settings), args);
      case "key" -> runTool(settings, new KeyShell(), args);
      case "stop" -> nameNodes.remove(args[0]).stop();
      case "start" -> nameNodes.put(args[0], new NameNode(settingsOf(args[0])));
      case "await" -> {
        var names = nameNodes.get(args[0]).getNamesystem();
        await(() -> names.getNumLiveDataNodes() == DATA_NODES && !names.isInSafeMode());
      }
      case "leave-open" -> {
        FSDataOutputStream file = FileSystem.newInstance(settings).create(new Path(args[1]));
        file.write(FileUtils.readFileToByteArray(new File(args[0])));
        ((HdfsDataOutputStream) file).hsync(EnumSet.of(HdfsDataOutputStream.SyncFlag.UPDATE_LENGTH));
        file.writeBytes("a tail that only the DataNodes know");
        file.hflush();
      }
      default -> throw new IllegalArgumentException("unknown command " + command);
    }
  }

  static void runTool(Configuration settings, Tool tool, String[] args) throws Exception {
    if (ToolRunner.run(settings, tool, args) != 0) {
      throw new IllegalStateException("failed: " + String.join(" ", args));
    }
  }
}
