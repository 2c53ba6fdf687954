import java.sql.Connection;
import java.sql.DriverManager;
import java.util.Random;

/** Runs the same round of H2Loop for ever, and prints the monotonic clock, in nanoseconds, after each. */
public class TimedH2 {
    public static void main(String[] args) throws Exception {
        try (Connection connection = DriverManager.getConnection("jdbc:h2:mem:bench")) {
            for (;;) {
                H2Loop.round(connection, new Random(1));
                System.out.println(System.nanoTime());
            }
        }
    }
}
