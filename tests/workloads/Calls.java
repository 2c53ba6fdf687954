import java.util.function.LongUnaryOperator;

/**
 * Does little but enter and leave methods, so that samples fall in prologues, epilogues, adapters and stubs.
 * The method a_N calls only a_N+1, and likewise for the other letters.
 *
 * <p>Run: java -XX:-Inline -XX:CompileCommand=exclude,Calls::interpreted Calls
 */
public class Calls {
    static final byte[] FROM = new byte[256], TO = new byte[256];
    static final LongUnaryOperator[] TARGETS = { x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7 };
    static long sink;

    static long a_2(long x) { return x * 31 + 7; }
    static long a_1(long x) { return a_2(x) + 1; }

    // Some of these arguments go on the stack.
    static long b_2(long x, long a, long b, long c, long d, long e, long f, long g) { return x + g; }
    static long b_1(long x) { return b_2(x, 1, 2, 3, 4, 5, 6, 7) + 1; }

    static long c_2(long x) { return x + 1; }
    static long interpreted(long x, long a, long b, long c, long d, long e, long f, long g) { return c_2(x); }
    static long c_1(long x) { return interpreted(x, 1, 2, 3, 4, 5, 6, 7) + 1; }

    static long d_1(int i) { return TARGETS[i & 3].applyAsLong(i); }

    static void e_1(int i) { System.arraycopy(FROM, i & 7, TO, 0, i & 127); }

    static void round() {
        for (int i = 0; i < 1000; i++) {
            sink += a_1(i) + b_1(i) + d_1(i);
            if (i % 4 == 0) sink += c_1(i);
            e_1(i);
        }
    }

    public static void main(String[] args) {
        while (true) round();
    }
}
