import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.sql.Connection;
import java.sql.DriverManager;
import java.util.Random;

/** Runs the same round of H2Loop for ever, and prints the monotonic clock and its CPU time after each. */
public class TimedH2 {
    public static void main(String[] args) throws Exception {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        try (Connection connection = DriverManager.getConnection("jdbc:h2:mem:bench")) {
            for (;;) {
                H2Loop.round(connection, new Random(1));
                System.out.println(System.nanoTime() + " " + threads.getCurrentThreadCpuTime());
            }
        }
    }
}
