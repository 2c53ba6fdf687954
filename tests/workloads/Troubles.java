// Programs for explain, which say "ready" and run until they are ended. Usage: Troubles MODE
//   huge     Runs Huge.run, which the test makes too large to compile.
//   crowded  Fills a small code cache under -Xcomp, and only then runs crunch.
//   healthy  Sorts in three threads beside an idle pool, with some garbage and a lock that is held briefly.
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;

public class Troubles {
    static volatile long total;

    static long crunch(long x) { for (int i = 0; i < 1000; i++) x = x * 31 + (x >>> 3); return x; }

    static void fillCodeCache() {
        System.out.println("filling"); // There may be no room to link this later.
        try {
            total = IntStream.range(0, 9).mapToObj(i -> String.format("%tc %,.2f", new java.util.Date(), i / 7.0))
                .filter(text -> text.matches(".*\\d+")).sorted().count();
        } catch (VirtualMachineError | LinkageError full) {
            total = 1;
        }
    }

    static synchronized void add(long value) { total += value; }

    static void sortForever() {
        for (Random random = new Random(1);;) {
            int[] numbers = new int[20000];
            for (int i = 0; i < numbers.length; i++) numbers[i] = random.nextInt();
            Arrays.sort(numbers);
            add(numbers[0]);
        }
    }

    public static void main(String[] args) {
        if (args[0].equals("crowded")) fillCodeCache();
        System.out.println("ready");
        while (args[0].equals("huge")) total = Huge.run(total);
        while (args[0].equals("crowded")) total = crunch(total);
        ExecutorService pool = Executors.newFixedThreadPool(20);
        for (int i = 0; i < 20; i++) pool.execute(i < 3 ? Troubles::sortForever : () -> add(1));
    }
}
