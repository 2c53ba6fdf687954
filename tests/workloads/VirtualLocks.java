// Virtual threads that wait for good, each named after its wait. Only those named for-* wait for a lock.
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.ReentrantLock;

public class VirtualLocks {
    interface Job { void run() throws Exception; }

    static void settle(String name, Job job) throws Exception {
        Thread thread = Thread.ofVirtual().name(name).start(() -> {
            try { job.run(); } catch (Exception e) { throw new IllegalStateException(e); }
        });
        do Thread.sleep(20); while (thread.getState() == Thread.State.RUNNABLE);
    }

    static final class Account {}
    static final Account account = new Account();
    static final ReentrantLock lock = new ReentrantLock();
    static int entries;

    static void enter() { synchronized (account) { entries++; } }

    // A thread cannot leave its carrier while it initializes a class.
    static final class PinnedOnLock { static { lock.lock(); } }
    static final class PinnedOnMonitor { static { enter(); } }

    public static void main(String[] args) throws Exception {
        settle("has-lock", () -> { lock.lock(); Thread.sleep(Long.MAX_VALUE); });
        synchronized (account) {
            settle("for-lock", lock::lock);
            settle("for-monitor", VirtualLocks::enter);
            settle("for-lock-pinned", PinnedOnLock::new);
            settle("for-monitor-pinned", PinnedOnMonitor::new);
            settle("in-take", () -> new LinkedBlockingQueue<>().take());
            settle("in-wait", () -> { Object quiet = new Object(); synchronized (quiet) { quiet.wait(); } });
            System.out.println("ready");
            Thread.sleep(Long.parseLong(args[0]) * 1000);
            System.exit(0);
        }
    }
}
