// java Hot SECONDS, of CPU time.
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Hot {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static long mix(long x, int i) { return (x * 31 + i) % 1000003; }

    static long crunch(long x, int n) {
        for (int i = 0; i < n; i++)
            x = mix(x, i); // The hot line.
        return x;
    }

    static double cpuSeconds() { return THREADS.getCurrentThreadCpuTime() / 1e9; }

    public static void main(String[] args) throws InterruptedException {
        Thread.sleep(500); // What is compiled before jitsight has found a launched JVM has no exact positions.
        long x = 1;
        for (int i = 0; i < 20000; i++) x = crunch(x, 100);
        double end = cpuSeconds() + Double.parseDouble(args[0]);
        System.out.println("ready");
        while (cpuSeconds() < end) x = crunch(x, 1000000);
    }
}
