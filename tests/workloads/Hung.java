// Threads that are stuck in each way that Java has. It prints "ready" once they all are.
//   java [-Dcollect] Hung platform|virtual POOL_SIZE
// With "busy", threads contend for locks as fast as they can instead, and never deadlock.
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

public class Hung {
    static final class Account {}
    static final class Table {}

    static final List<Thread> stuck = new ArrayList<>();
    static boolean virtual;
    static volatile long total;
    static volatile Object garbage;
    static volatile boolean spinning;

    static Thread start(String name, Runnable task) throws Exception {
        Thread thread = new Thread(task, name);
        if (virtual) { // By reflection, for older compilers.
            Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
            thread = (Thread) Class.forName("java.lang.Thread$Builder").getMethod("unstarted", Runnable.class)
                .invoke(builder, task);
            thread.setName(name);
        }
        thread.start();
        return thread;
    }

    static void meet(CountDownLatch latch) {
        latch.countDown();
        while (latch.getCount() > 0) Thread.yield();
    }

    static void enter(Object monitor) {
        synchronized (monitor) { // Wants a monitor.
            total++;
        }
    }

    static void transfer(Object from, Object to, CountDownLatch both) {
        synchronized (from) {
            meet(both);
            enter(to);
        }
    }

    static void lockBoth(ReentrantLock first, ReentrantLock second, CountDownLatch both) {
        first.lock();
        meet(both);
        second.lock(); // Wants a lock.
    }

    static void rest() {
        for (;;) LockSupport.park(); // Rests.
    }

    static void descend(int depth) {
        if (depth == 0) rest();
        descend(depth - 1);
    }

    static void spin() {
        for (spinning = true;;) total = total * 31 + 1; // Spins.
    }

    static void hang(int poolSize) throws Exception {
        Object a = new Account(), b = new Account(), table = new Table();
        ReentrantLock x = new ReentrantLock(), y = new ReentrantLock();
        CountDownLatch monitors = new CountDownLatch(2), locks = new CountDownLatch(2), held = new CountDownLatch(2);
        stuck.add(start("monitor-deadlock-first", () -> transfer(a, b, monitors)));
        stuck.add(start("monitor-deadlock-second", () -> transfer(b, a, monitors)));
        stuck.add(start("lock-deadlock-first", () -> lockBoth(x, y, locks)));
        stuck.add(start("lock-deadlock-second", () -> lockBoth(y, x, locks)));
        stuck.add(start("holder of the table", () -> { synchronized (table) { meet(held); rest(); } }));
        meet(held);
        Runnable query = () -> enter(table), idle = Hung::rest;
        for (int i = 0; i < 3; i++) stuck.add(start("query-" + i, query));
        for (int i = 0; i < poolSize; i++) stuck.add(start("pool-" + i, idle));
        stuck.add(start("deep", () -> descend(3000)));
        start("spinner", Hung::spin);
        for (Thread thread : stuck)
            while (!spinning || thread.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
    }

    static void contend() throws Exception {
        ReentrantLock[] locks = { new ReentrantLock(true), new ReentrantLock(true) };
        for (int i = 0; i < 4; i++) {
            start("busy-" + i, () -> {
                for (;;) for (ReentrantLock lock : locks) {
                    lock.lock();
                    LockSupport.parkNanos(20_000);
                    lock.unlock();
                }
            });
        }
    }

    public static void main(String[] args) throws Exception {
        virtual = args[0].equals("virtual");
        if (args[0].equals("busy")) contend();
        else hang(Integer.parseInt(args[1]));
        System.out.println("ready");
        while (System.getProperty("collect") != null) { // With -Xmn16m, each fills the young generation.
            garbage = new byte[8 << 20];
            Thread.sleep(25);
        }
        Thread.sleep(1000_000);
    }
}
