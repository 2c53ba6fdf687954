import com.sun.management.ThreadMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;

/**
 * Prints "ready", and shows signs of life until it is given a line. A new thread then does the work of that name, and
 * it prints the bytes that the JVM counted for each of that work's three parts. It ends at the next line.
 */
public class Garbage extends Thread {
    static final ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    static final Random random = new Random(1);
    static final Object[] kept = new Object[100_000];
    static final long[] counted = new long[3];
    static volatile Object sink;
    static Object list;
    static long allocated;

    Garbage(String work) { super(work); }

    static void churn(int megabytes) {
        for (int i = 0; i < megabytes << 12; i++) {
            sink = new byte[240];
            if (i % 16 == 0) kept[i / 16 % kept.length] = new long[6];
        }
    }

    // A live list makes full collections long beside a time slice that the JVM may lose between its two clocks.
    static void pauses() {
        for (int i = 0; i < 1_000_000; i++) list = new Object[] {list};
        for (int round = 0; round < 4; round++) {
            churn(40);
            Causes.sleep(30);
            System.gc();
            Causes.sleep(30);
            getAllStackTraces();
        }
    }

    static void count(int part) {
        long before = allocated;
        allocated = threads.getThreadAllocatedBytes(currentThread().getId());
        counted[part] += allocated - before;
    }

    // With TLABs of 64 KB, the rests keep the probes from backing off.
    static void causes() {
        for (int round = 0; round < 4000; round++) {
            int n = 50 + random.nextInt(100);
            Causes.allocTen(n);
            count(0);
            Causes.allocThirty(n);
            count(1);
            Causes.allocSixty(n);
            count(2);
            LockSupport.parkNanos(600_000);
        }
    }

    static void small(int count) { for (int i = 0; i < count; i++) sink = new long[6]; }
    static void medium(int length) { sink = new String[length]; }
    static void large(int bytes) { sink = new int[bytes / 4]; }

    // Medium arrays often do not fit in what is left of a TLAB, and large ones never. For G1 some are humongous.
    static void sizes() {
        for (int round = 0; round < 600; round++) {
            for (int i = 0; i < 8; i++) {
                small(random.nextInt(128));
                count(0);
                medium(512 + random.nextInt(1024));
                count(1);
            }
            if (round % 2 == 0) large(round % 200 == 0 ? 3 << 20 : 80 << 10);
            count(2);
            Causes.sleep(2);
        }
    }

    @Override
    public void run() {
        switch (getName()) {
        case "pauses": pauses(); break;
        case "causes": causes(); break;
        case "sizes": sizes(); break;
        default: throw new IllegalArgumentException(getName());
        }
    }

    // Its safepoint makes no garbage, so that no collection comes while a recorder is still starting.
    static void idle() {
        sink = new byte[Integer.getInteger("idleBytes", 0)];
        threads.findMonitorDeadlockedThreads();
        Causes.sleep(50);
    }

    public static void main(String[] args) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        idle(); // The first call loads classes.
        System.gc();
        System.out.println("ready");
        while (!in.ready()) idle();
        Thread worker = new Garbage(in.readLine());
        worker.start();
        worker.join();
        System.out.println(counted[0] + " " + counted[1] + " " + counted[2]);
        in.readLine();
    }
}
