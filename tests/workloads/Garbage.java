import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;

/**
 * Prints "ready", and shows signs of life until it is given a line. It then does what that names, and prints how many
 * bytes the JVM counted for it.
 */
public class Garbage {
    static volatile Object sink;
    static final Object[] kept = new Object[100_000];

    static final class Node { long a, b, c, d, e, f; }

    static void churn(int megabytes) {
        for (int i = 0; i < megabytes << 12; i++) {
            sink = new byte[240];
            if (i % 16 == 0) kept[i / 16 % kept.length] = new Node();
        }
    }

    static void pauses() throws Exception {
        for (int round = 0; round < 4; round++) {
            churn(40);
            Thread.sleep(30);
            System.gc();
            Thread.sleep(30);
            ManagementFactory.getThreadMXBean().findMonitorDeadlockedThreads();
        }
    }

    static void small(int bytes) { for (int i = 0; i < bytes / 64; i++) sink = new long[6]; }
    static void medium(int bytes) { for (int i = 0; i < bytes / 4096; i++) sink = new String[1020]; }
    static void large(int bytes) { sink = new int[bytes / 4]; }

    // A quarter is in small arrays, a quarter in medium ones, and half in ones that no TLAB holds.
    static void sizes() {
        java.util.Random random = new java.util.Random(1);
        for (int round = 0; round < 100; round++) {
            int bytes = (1 << 20) + random.nextInt(2 << 20);
            small(bytes);
            medium(bytes);
            large(2 * bytes);
        }
    }

    static void causes() {
        java.util.Random random = new java.util.Random(1);
        for (long end = allocated() + (Long.getLong("megabytes") << 20); allocated() < end;) {
            for (int round = 0; round < 100; round++) {
                int n = 50 + random.nextInt(100);
                Causes.allocTen(n);
                Causes.allocThirty(n);
                Causes.allocSixty(n);
            }
        }
    }

    static long allocated() {
        return ((com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean())
            .getThreadAllocatedBytes(Thread.currentThread().getId());
    }

    static void idle() throws Exception {
        sink = new byte[Integer.getInteger("idleBytes", 0)];
        Thread.getAllStackTraces();
        Thread.sleep(50);
    }

    public static void main(String[] args) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        allocated();
        System.gc();
        System.out.println("ready");
        while (!in.ready()) idle();
        String name = in.readLine();
        long before = allocated();
        Garbage.class.getDeclaredMethod(name).invoke(null);
        System.out.println(allocated() - before);
        in.readLine();
    }
}
