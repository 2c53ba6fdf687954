import java.util.ArrayList;
import java.util.List;

/** Allocates, locks, and starts threads and processes, checking each result, until a line of input. Prints its rounds. */
public class Restless {
    static final Object LOCK = new Object();
    static long sum;

    static void addUp() {
        List<Long> numbers = new ArrayList<>();
        for (long i = 0; i < 20000; i++)
            numbers.add(i);
        synchronized (LOCK) {
            for (long number : numbers)
                sum += number;
        }
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        long rounds = 0;
        for (; System.in.available() == 0; rounds++) {
            sum = 0;
            Thread other = new Thread(Restless::addUp);
            other.start();
            addUp();
            other.join();
            if (sum != 19999L * 20000 || new ProcessBuilder("sh", "-c", "exit 7").start().waitFor() != 7)
                System.exit(1);
            Thread.sleep(2);
        }
        System.out.println(rounds);
    }
}
