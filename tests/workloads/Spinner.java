/** Spins in one method that has another inlined into it, until it is ended. */
public class Spinner {
    static long sink;

    static long mix(long x) {
        return (x * 31 ^ (x >>> 7)) % 1000003 + x / 17;
    }

    static long spin(long x) {
        for (int i = 0; i < 1000; i++) x = mix(x) + i;
        return x;
    }

    public static void main(String[] args) {
        long rounds = args.length > 0 ? Long.parseLong(args[0]) : Long.MAX_VALUE;
        for (long i = 0; i < rounds; i++) sink += spin(i);
    }
}
