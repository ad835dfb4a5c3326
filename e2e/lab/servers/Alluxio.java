import alluxio.AlluxioURI;
import alluxio.Process;
import alluxio.client.file.FileSystem;
import alluxio.conf.Configuration;
import alluxio.conf.PropertyKey;
import alluxio.grpc.MountPOptions;
import alluxio.master.AlluxioMasterProcess;
import alluxio.proxy.ProxyProcess;
import alluxio.worker.JobWorkerProcess;
import alluxio.worker.WorkerProcess;
import java.lang.reflect.Method;

/** Runs Alluxio's five daemons in one JVM. Its minicluster would too, but on ports of its own choice. */
public class Alluxio {
  private static final int START_TIMEOUT_MS = 240_000;
  private static final String REST_OFF = "alluxio.proxy.s3.v2.version.enabled";

  public static void main(String[] args) {
    String folder = args[0];
    String hdfs = args[1];
    try {
      start(AlluxioMasterProcess.Factory.create());
      start(WorkerProcess.Factory.create());
      start(jobMaster());
      start(JobWorkerProcess.Factory.create());
      mount("/lake", folder + "/lake", true);
      mount("/scratch", folder + "/scratch", false);
      mount("/scratch/inner", folder + "/inner", true);
      if (PropertyKey.isValid(REST_OFF)) { // It is not the oldest.
        mount("/hdfs", hdfs, true);
        startMuteProxy(Integer.parseInt(args[2]));
      }
      ProxyProcess.Factory.create().start();
    } catch (Throwable failure) {
      die(failure);
    }
  }

  // This one's factory is not public.
  private static Process jobMaster() throws ReflectiveOperationException {
    Method create = Class.forName("alluxio.master.AlluxioJobMasterProcess$Factory").getDeclaredMethod("create");
    create.setAccessible(true);
    return (Process) create.invoke(null);
  }

  // Starts a proxy as 2.9.3 ships it, which answers 200 and does nothing, and leaves the settings for one that works.
  private static void startMuteProxy(int port) {
    int usualPort = Configuration.getInt(PropertyKey.PROXY_WEB_PORT);
    Configuration.set(PropertyKey.PROXY_WEB_PORT, port);
    start(ProxyProcess.Factory.create());
    Configuration.set(PropertyKey.PROXY_WEB_PORT, usualPort);
    Configuration.set(PropertyKey.fromString(REST_OFF), false);
  }

  private static void start(Process daemon) {
    new Thread(() -> {
      try {
        daemon.start();
      } catch (Throwable failure) {
        die(failure);
      }
    }).start();
    if (!daemon.waitForReady(START_TIMEOUT_MS)) {
      throw new IllegalStateException(daemon + " did not start");
    }
  }

  private static void mount(String path, String underStore, boolean readOnly) throws Exception {
    MountPOptions options = MountPOptions.newBuilder().setReadOnly(readOnly).build();
    FileSystem.Factory.get().mount(new AlluxioURI(path), new AlluxioURI(underStore), options);
  }

  // The other daemons' threads would keep a half-started server alive.
  private static void die(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
