// See mixed.py. Each round also has a fresh copy of Victim compiled and then deoptimized; run it with -Xbatch.
import java.net.URL;
import java.net.URLClassLoader;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;

public class Mixed {
    static final Object ledger = new Object();
    static volatile Object sink;

    public static class Victim implements IntUnaryOperator {
        public int applyAsInt(int x) { return x < 0 ? x * 7 : x + 1; }
    }

    static void deoptimize() throws Exception {
        URL[] path = { Mixed.class.getProtectionDomain().getCodeSource().getLocation() };
        try (URLClassLoader loader = new URLClassLoader(path, null)) {
            IntUnaryOperator victim =
                (IntUnaryOperator)loader.loadClass("Mixed$Victim").getConstructor().newInstance();
            for (int i = 20000; i >= -1; i--) victim.applyAsInt(i);
        }
    }

    static void litter() { for (int i = 0; i < 100000; i++) sink = new long[6]; }
    static void doze() throws InterruptedException { Thread.sleep(5); }
    static void contend() { synchronized (ledger) { sink = null; } }

    static void serve() throws Exception {
        synchronized (ledger) { litter(); deoptimize(); }
        doze();
    }

    public static void main(String[] args) throws Exception {
        new Thread(() -> { for (;;) { contend(); LockSupport.parkNanos(1000000); } }).start();
        System.out.println("ready");
        for (;;) serve();
    }
}
