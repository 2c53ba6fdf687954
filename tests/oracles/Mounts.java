// Virtual threads whose every stack proves itself (JDK 21 or later).
// Usage: [-Ddepth=N] [-Dwork=N] [-Dcollect] Mounts SECONDS [PARKED]
//
// A thread named KIND-N calls KINDOuter, then DEPTH + 1 frames of descend, which all kinds share, and there it gives
// up its carrier. Only after that does it call KINDLeaf. So the frames that are in the heap, those on the stack and
// the thread's name must agree. dearLeaf takes three times as long as cheapLeaf.
//
// PARKED more threads only wait, in each kind of container: half in waitInRoot, and a sixth each in waitInExecutor,
// waitInPool and waitInScope. Those of the executor and the scopes have no names.
// With -Dcollect, they lie among garbage that a full collection then frees, which makes the collector move them.
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Phaser;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.LockSupport;

public class Mounts {
    static final int DEPTH = Integer.getInteger("depth", 20), WORK = Integer.getInteger("work", 100_000);
    static final boolean COLLECT = System.getProperty("collect") != null;
    static final Object MONITOR = new Object();
    static final CountDownLatch NEVER = new CountDownLatch(1);
    static volatile long sink;
    static volatile Object garbage;

    static long burn(long x, int n) {
        for (int i = 0; i < n; i++) x = (x ^ x >>> 29) * 0x9E3779B97F4A7C15L;
        return x;
    }

    // From JDK 24 on, a wait for a monitor unmounts the thread too.
    static void giveWay(int round) {
        if (round % 3 == 0) {
            Thread.yield();
        } else if (round % 3 == 1 || Runtime.version().feature() < 24) {
            LockSupport.parkNanos(100_000);
        } else {
            synchronized (MONITOR) {
                Thread.yield();
            }
        }
    }

    static void dearLeaf() { sink = burn(sink | 1, 3 * WORK); }
    static void cheapLeaf() { sink = burn(sink | 1, WORK); }

    // So many arguments that some are passed on the stack.
    static long descend(int depth, boolean dear, int round, long a, long b, long c, long d, long e, long f) {
        if (depth > 0) return descend(depth - 1, dear, round, b, c, d, e, f, a) + a;
        giveWay(round);
        if (dear) dearLeaf();
        else cheapLeaf();
        garbage = new byte[20_000];
        return a;
    }

    static void dearOuter(int round) { sink = descend(DEPTH, true, round, 1, 2, 3, 4, 5, 6); }
    static void cheapOuter(int round) { sink = descend(DEPTH, false, round, 1, 2, 3, 4, 5, 6); }

    static void waitForEver(CountDownLatch started) {
        started.countDown();
        try {
            NEVER.await();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void waitInRoot(CountDownLatch started) { waitForEver(started); }
    static void waitInExecutor(CountDownLatch started) { waitForEver(started); }
    static void waitInPool(CountDownLatch started) { waitForEver(started); }
    static void waitInScope(CountDownLatch started) { waitForEver(started); }

    // By reflection, since StructuredTaskScope is a preview that has changed its shape.
    static void openScope(int count, CountDownLatch started) {
        try {
            Class<?> type = Class.forName("java.util.concurrent.StructuredTaskScope");
            Object scope =
                type.isInterface() ? type.getMethod("open").invoke(null) : type.getConstructor().newInstance();
            Callable<Object> task = () -> { waitInScope(started); return null; };
            for (int i = 0; i < count; i++) type.getMethod("fork", Callable.class).invoke(scope, task);
            type.getMethod("join").invoke(scope);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    static void park(int sixth) throws InterruptedException {
        CountDownLatch started = new CountDownLatch(6 * sixth);
        List<byte[]> filler = new ArrayList<>();
        ThreadFactory root = Thread.ofVirtual().name("root-", 0).factory();
        for (int i = 0; i < 3 * sixth; i++) {
            root.newThread(() -> waitInRoot(started)).start();
            if (COLLECT) filler.add(new byte[20_000]);
        }
        ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor();
        ExecutorService pool = Executors.newCachedThreadPool(Thread.ofVirtual().name("pool-", 0).factory());
        for (int i = 0; i < sixth; i++) {
            executor.execute(() -> waitInExecutor(started));
            pool.execute(() -> waitInPool(started));
        }
        Thread.ofVirtual().start(() -> openScope(sixth / 2, started));
        Thread.ofPlatform().daemon().start(() -> openScope(sixth - sixth / 2, started));
        started.await();
        if (COLLECT) {
            System.gc();
            filler.clear();
            System.gc();
        }
    }

    // In step with another thread, so that both kinds make as many rounds.
    static void repeat(boolean dear, Phaser pair) {
        for (int round = 0;; round++) {
            if (dear) dearOuter(round);
            else cheapOuter(round);
            pair.arriveAndAwaitAdvance();
        }
    }

    public static void main(String[] args) throws Exception {
        if (args.length > 1) park(Integer.parseInt(args[1]) / 6);
        for (int i = 0; i < 3; i++) {
            Phaser pair = new Phaser(2);
            Thread.ofVirtual().name("dear-" + i).start(() -> repeat(true, pair));
            Thread.ofVirtual().name("cheap-" + i).start(() -> repeat(false, pair));
        }
        System.out.println("ready");
        Thread.sleep(Long.parseLong(args[0]) * 1000);
    }
}
