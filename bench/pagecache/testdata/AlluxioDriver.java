import alluxio.client.file.cache.CacheManager;
import alluxio.client.file.cache.PageId;
import alluxio.conf.AlluxioProperties;
import alluxio.conf.InstancedConfiguration;
import alluxio.conf.PropertyKey;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;

/** Drives Alluxio's page cache. Each line of input is a command, and is answered with one number. */
public class AlluxioDriver {
  static final int PAGE = 1 << 20;

  static int threads;
  static CacheManager cache;
  static String[] fileIds;
  static int fileSize;

  public static void main(String[] args) throws Exception {
    threads = Integer.parseInt(args[0]);
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split("\t");
      System.out.println(switch (words[0]) {
        case "files" -> nameFiles(Integer.parseInt(words[1]), Integer.parseInt(words[2]));
        case "open" -> open(words[1]);
        case "fill" -> fill(Boolean.parseBoolean(words[1]));
        case "hits" -> hits(Integer.parseInt(words[1]), Boolean.parseBoolean(words[2]), Long.parseLong(words[3]));
        case "held" -> held();
        case "heap" -> heap();
        case "close" -> close();
        default -> throw new IllegalArgumentException(line);
      });
    }
    System.exit(0);
  }

  /** An id becomes a folder's name, so engines pass a hash of the path. That is not timed. */
  static double nameFiles(int count, int size) {
    fileIds = new String[count];
    fileSize = size;
    Arrays.setAll(fileIds, i -> UUID.nameUUIDFromBytes(("file" + i).getBytes()).toString().replace("-", ""));
    return count;
  }

  /** Returns the seconds until every page is restored. */
  static double open(String folder) throws Exception {
    var conf = new InstancedConfiguration(new AlluxioProperties());
    conf.set(PropertyKey.USER_CLIENT_CACHE_DIRS, List.of(folder));
    conf.set(PropertyKey.USER_CLIENT_CACHE_SIZE, List.of("4GB"));
    conf.set(PropertyKey.USER_CLIENT_CACHE_PAGE_SIZE, "1MB");
    conf.set(PropertyKey.USER_CLIENT_CACHE_ASYNC_WRITE_ENABLED, false);
    conf.set(PropertyKey.USER_CLIENT_CACHE_ASYNC_RESTORE_ENABLED, false);
    long began = System.nanoTime();
    cache = CacheManager.Factory.create(conf);
    double seconds = secondsSince(began);
    check(cache.state() == CacheManager.State.READ_WRITE, "the cache is not ready");
    return seconds;
  }

  /**
   * Returns the seconds until every page is in its file. With asRead, each is also copied from the
   * origin and to a caller, as on a miss.
   */
  static double fill(boolean asRead) throws Exception {
    int size = Math.min(PAGE, fileSize);
    byte[] origin = new byte[size];
    ThreadLocalRandom.current().nextBytes(origin);
    var next = new AtomicInteger();
    long began = System.nanoTime();
    onThreads(() -> {
      byte[] page = origin.clone();
      byte[] caller = new byte[size];
      for (int file; (file = next.getAndIncrement()) < fileIds.length; ) {
        for (int number = 0; number < fileSize / size; number++) {
          if (asRead) {
            System.arraycopy(origin, 0, page, 0, size);
            System.arraycopy(page, 0, caller, 0, size);
          }
          check(cache.put(new PageId(fileIds[file], number), page), "a page was refused");
        }
      }
      return (long) caller[0];
    });
    return secondsSince(began);
  }

  /** Returns reads a second. */
  static double hits(int length, boolean inOnePage, long nanos) throws Exception {
    long began = System.nanoTime();
    long reads = onThreads(() -> {
      var random = ThreadLocalRandom.current();
      byte[] buffer = new byte[length];
      long count = 0;
      for (; count % 16 != 0 || System.nanoTime() - began < nanos; count++) {
        int offset = inOnePage
            ? random.nextInt(fileSize / PAGE) * PAGE + random.nextInt(PAGE - length + 1)
            : random.nextInt(fileSize - length + 1);
        read(fileIds[random.nextInt(fileIds.length)], offset, buffer);
      }
      return count;
    });
    return reads / secondsSince(began);
  }

  static void read(String fileId, int offset, byte[] buffer) {
    for (int done = 0; done < buffer.length; ) {
      int at = offset + done;
      int length = Math.min(buffer.length - done, PAGE - at % PAGE);
      check(cache.get(new PageId(fileId, at / PAGE), at % PAGE, length, buffer, done) == length, "a read missed");
      done += length;
    }
  }

  static double held() {
    return Arrays.stream(fileIds).mapToLong(id -> cache.getCachedPageIdsByFileId(id, fileSize).size()).sum();
  }

  static double heap() {
    System.gc();
    return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
  }

  static double close() throws Exception {
    cache.close();
    cache = null;
    return 0;
  }

  static long onThreads(Callable<Long> work) throws Exception {
    var tasks = new ArrayList<FutureTask<Long>>();
    for (int i = 0; i < threads; i++) {
      tasks.add(new FutureTask<>(work));
      new Thread(tasks.get(i)).start();
    }
    long sum = 0;
    for (var task : tasks) {
      sum += task.get();
    }
    return sum;
  }

  static double secondsSince(long began) {
    return (System.nanoTime() - began) / 1e9;
  }

  static void check(boolean ok, String otherwise) {
    if (!ok) {
      throw new IllegalStateException(otherwise);
    }
  }
}
