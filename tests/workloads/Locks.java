// Waits of every kind. Usage: Locks MODE SECONDS [IDLE_THREADS]
//   stuck  Each thread is named after a wait that lasts for good. Only those named for-* wait for a lock.
//   brief  Four threads take a monitor and a lock for microseconds. Prints how many nanoseconds they waited for each.
//   rare   Forty threads are mostly idle, and now and then wait for a monitor. Prints those nanoseconds.
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.*;

public class Locks {
    interface Job { void run() throws Exception; }

    static Thread start(String name, Job job) {
        Thread thread = new Thread(() -> {
            try { job.run(); } catch (Exception e) { throw new IllegalStateException(e); }
        }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void settle(String name, Job job) throws Exception {
        Thread thread = start(name, job);
        while (thread.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
    }

    static void rest() throws Exception { Thread.sleep(Long.MAX_VALUE); }
    static void enter(Object monitor) { synchronized (monitor) { sink = monitor; } }
    static synchronized void restInStatic() throws Exception { rest(); }

    static final class Account {}
    static final class Mailbox {}

    static final class Gate extends AbstractQueuedSynchronizer {
        protected boolean tryAcquire(int unused) {
            if (!compareAndSetState(0, 1)) return false;
            setExclusiveOwnerThread(Thread.currentThread());
            return true;
        }
    }

    static volatile Object sink;
    static long end;
    static boolean running() { return System.nanoTime() < end; }

    static void stuck() throws Exception {
        Object account = new Account(), inflated = new Account(), mailbox = new Mailbox(), array = new int[1][1];
        settle("has the account, and a long name", () -> { synchronized (account) { rest(); } });
        settle("for-monitor", () -> enter(account));
        settle("has-inflated", () -> { synchronized (inflated) { inflated.wait(1); rest(); } });
        Thread.sleep(50);
        settle("for-inflated", () -> enter(inflated));
        settle("has-array", () -> { synchronized (array) { rest(); } });
        settle("for-array", () -> enter(array));
        settle("has-class", Locks::restInStatic);
        settle("for-class", Locks::restInStatic);
        settle("for-reentry", () -> { synchronized (mailbox) { mailbox.wait(); } });
        settle("has-notified", () -> { synchronized (mailbox) { mailbox.notify(); rest(); } });

        Lock fair = new ReentrantLock(true);
        ReadWriteLock written = new ReentrantReadWriteLock(), read = new ReentrantReadWriteLock();
        StampedLock stamped = new StampedLock();
        Gate gate = new Gate();
        settle("has-locks", () -> {
            fair.lock();
            written.writeLock().lock();
            read.readLock().lock();
            stamped.writeLock();
            gate.acquire(1);
            rest();
        });
        settle("for-lock", () -> fair.tryLock(1, TimeUnit.DAYS));
        settle("for-writer", () -> written.readLock().lock());
        settle("for-reader", () -> read.writeLock().lock());
        settle("for-stamped", stamped::readLock);
        settle("for-gate", () -> gate.acquire(1));

        Object quiet = new Object();
        Lock free = new ReentrantLock();
        settle("in-wait", () -> { synchronized (quiet) { quiet.wait(); } });
        settle("in-await", () -> { free.lock(); free.newCondition().await(); });
        settle("in-take", () -> new LinkedBlockingQueue<>().take());
        settle("in-latch", () -> new CountDownLatch(1).await());
        settle("in-semaphore", () -> new Semaphore(0).acquire());
        settle("in-future", () -> new CompletableFuture<>().get());
        settle("in-join", () -> Thread.currentThread().join());
        settle("in-park", () -> { while (true) LockSupport.park(); });
        ForkJoinPool.commonPool().submit(() -> {}).get();
        Executors.newScheduledThreadPool(1).scheduleAtFixedRate(() -> {}, 0, 5, TimeUnit.MILLISECONDS);

        // Objects move meanwhile.
        System.out.println("ready");
        for (int round = 1; running(); round++) {
            Thread.sleep(10);
            for (int i = 0; i < 200; i++) sink = new byte[4000];
            if (round % 50 == 0) System.gc();
        }
    }

    static void spin(long ns) { for (long until = System.nanoTime() + ns; System.nanoTime() < until;); }

    static long briefMonitor(Object monitor) {
        long start = System.nanoTime();
        synchronized (monitor) {
            long waited = System.nanoTime() - start;
            spin(30_000);
            return waited;
        }
    }

    static long briefLock(Lock lock) {
        long start = System.nanoTime();
        lock.lock();
        long waited = System.nanoTime() - start;
        spin(15_000);
        lock.unlock();
        return waited;
    }

    static void brief() throws Exception {
        Object account = new Account();
        Lock lock = new ReentrantLock();
        AtomicLong forMonitor = new AtomicLong(), forLock = new AtomicLong();
        Thread[] threads = new Thread[4];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = start("worker-" + i, () -> {
                while (running()) {
                    forMonitor.addAndGet(briefMonitor(account));
                    forLock.addAndGet(briefLock(lock));
                }
            });
        }
        for (Thread thread : threads) thread.join();
        System.out.println(forMonitor + " " + forLock);
    }

    static void rare() throws Exception {
        Object account = new Account();
        AtomicLong waited = new AtomicLong();
        Semaphore go = new Semaphore(0);
        for (int i = 0; i < 40; i++) {
            start("sleeper-" + i, () -> {
                while (true) {
                    go.acquire();
                    long start = System.nanoTime();
                    enter(account);
                    waited.addAndGet(System.nanoTime() - start);
                }
            });
        }
        while (running()) {
            synchronized (account) {
                go.release(4);
                Thread.sleep(40);
            }
            Thread.sleep(10);
        }
        System.out.println(waited);
    }

    public static void main(String[] args) throws Exception {
        BlockingQueue<Object> nothing = new LinkedBlockingQueue<>();
        for (int i = 0; args.length > 2 && i < Integer.parseInt(args[2]); i++) settle("idle-" + i, nothing::take);
        end = System.nanoTime() + (long) (Double.parseDouble(args[1]) * 1e9);
        switch (args[0]) {
        case "stuck": stuck(); break;
        case "brief": brief(); break;
        case "rare": rare(); break;
        default: throw new IllegalArgumentException(args[0]);
        }
        System.exit(0);
    }
}
