import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.sql.Connection;
import java.sql.DriverManager;
import java.util.Arrays;
import java.util.Random;

/** Prints the median seconds, by the clock and of CPU, that a batch of H2Loop's rounds takes once compiled. */
public class WarmH2 {
    static final int WARM_UP_BATCHES = 20, BATCHES = 11, ROUNDS = 4;

    public static void main(String[] args) throws Exception {
        OperatingSystemMXBean system = (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        long[] wall = new long[BATCHES], cpu = new long[BATCHES];
        try (Connection connection = DriverManager.getConnection("jdbc:h2:mem:bench")) {
            for (int batch = -WARM_UP_BATCHES; batch < BATCHES; batch++) {
                long start = System.nanoTime(), startCpu = system.getProcessCpuTime();
                for (int round = 0; round < ROUNDS; round++) H2Loop.round(connection, new Random(round));
                wall[Math.max(batch, 0)] = System.nanoTime() - start;
                cpu[Math.max(batch, 0)] = system.getProcessCpuTime() - startCpu;
            }
        }
        Arrays.sort(wall);
        Arrays.sort(cpu);
        System.out.println(wall[BATCHES / 2] / 1e9 + " " + cpu[BATCHES / 2] / 1e9);
    }
}
