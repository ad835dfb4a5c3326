import alluxio.AlluxioURI;
import alluxio.Process;
import alluxio.client.file.FileSystem;
import alluxio.grpc.MountPOptions;
import alluxio.master.AlluxioMasterProcess;
import alluxio.proxy.ProxyProcess;
import alluxio.worker.JobWorkerProcess;
import alluxio.worker.WorkerProcess;
import java.lang.reflect.Method;

/** Runs Alluxio's five daemons in one JVM. Its minicluster would too, but on ports of its own choice. */
public class Alluxio {
  private static final int START_TIMEOUT_MS = 240_000;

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
      mount("/hdfs", hdfs, true);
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
