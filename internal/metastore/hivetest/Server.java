import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.hive.metastore.HiveMetaStore;

/**
 * A stock metastore on the port in the first argument, which also runs SQL on its own database. Each
 * line of standard input is a statement and its values, separated by tabs. An empty line commits, and
 * is answered with "committed". The server ends with its input.
 */
public class Server {
  static final PrintStream ANSWERS = System.out;

  public static void main(String[] arguments) throws Exception {
    System.setOut(System.err);
    if (Boolean.getBoolean("seed")) seed();
    new Thread(() -> orExit(() -> HiveMetaStore.main(new String[] {"-p", arguments[0]}))).start();
    orExit(Server::runStatements);
  }

  static Connection connect() throws Exception {
    return DriverManager.getConnection(System.getProperty("javax.jdo.option.ConnectionURL"));
  }

  /** Hive 3's first event locks the counter before it could create it. */
  static void seed() throws Exception {
    try (Connection database = connect()) {
      database.createStatement().execute("CREATE TABLE NOTIFICATION_SEQUENCE (NNI_ID BIGINT PRIMARY KEY, NEXT_EVENT_ID BIGINT NOT NULL)");
      database.createStatement().execute("INSERT INTO NOTIFICATION_SEQUENCE VALUES (1, 1)");
    }
  }

  interface Work {
    void run() throws Throwable;
  }

  static void orExit(Work work) {
    try {
      work.run();
    } catch (Throwable failure) {
      failure.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  static void runStatements() throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    Map<String, PreparedStatement> prepared = new HashMap<>();
    Connection database = null;
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      if (database == null) {
        database = connect();
        database.setAutoCommit(false);
      }
      if (line.isEmpty()) {
        database.commit();
        ANSWERS.println("committed");
        continue;
      }
      String[] parts = line.split("\t", -1);
      if (!prepared.containsKey(parts[0])) prepared.put(parts[0], database.prepareStatement(parts[0]));
      PreparedStatement statement = prepared.get(parts[0]);
      for (int i = 1; i < parts.length; i++) statement.setString(i, parts[i]);
      statement.execute();
    }
  }
}
