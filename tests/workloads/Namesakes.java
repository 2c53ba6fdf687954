import java.io.Serializable;
import java.lang.management.ManagementFactory;
import java.util.function.Function;
import java.util.function.LongUnaryOperator;
import java.util.function.Supplier;

/** Methods that share a name: two overloads, and the applyAsLong, apply and get of lambdas. Takes CPU seconds. */
public class Namesakes {
    static long sink;

    static long parse(String s) { long x = s.length(); for (int i = 0; i < 9000; i++) x = x * 31 ^ x >>> 7; return x; }
    static long parse(byte[] s) { long x = s.length; for (int i = 0; i < 3000; i++) x = x * 31 ^ x >>> 7; return x; }

    static long spin(long x) { for (int i = 0; i < 2000; i++) x = x * 33 ^ x >>> 9; return x; }

    Namesakes() { sink += spin(1); }

    public static void main(String[] args) {
        LongUnaryOperator first = x -> spin(x), second = x -> spin(x + args.length);
        LongUnaryOperator serializable = (LongUnaryOperator & Serializable) Namesakes::spin;
        Function<Long, Long> boxing = Namesakes::spin;
        Supplier<Object> constructor = Namesakes::new;
        long end = (long) (Double.parseDouble(args[0]) * 1e9);
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end) {
            for (int i = 0; i < 20; i++) {
                sink += parse("x") + parse(new byte[1]);
                sink += first.applyAsLong(1) + second.applyAsLong(2) + serializable.applyAsLong(3) + boxing.apply(4L);
                constructor.get();
            }
        }
    }
}
