// Hot loops that a JVM inlines, beside code that takes no time and must not get theirs. Usage: Inlined MODE SECONDS
// In each mode, nearly all the time is in grind. Its loop has a poll only under a collector with short pauses.
//   alone    Nothing else is inlined.
//   guarded  It follows check, whose bounds check is a position on every path.
//   looping  It follows skip, whose own loop has a poll.
//   boxing   Now and then box makes a Long, which C2 inlines last.
//   own      But here the time is in a loop of own itself.
public class Inlined {
    static volatile long total;
    static volatile Object sink;
    static final int[] table = new int[16];
    static int calls;

    static long grind(long x) {
        for (int i = 0; i < 900; i++) x = (x ^ x >>> 29) * 0x9E3779B97F4A7C15L;
        return x;
    }

    static long check(long x) { return x + table[(int) (x & 7) + table[8]]; }

    static long skip(long x) {
        while ((x & 3) == 0) x = x * 5 + 1 + (x >>> 40);
        return x;
    }

    static void box(long x) {
        if ((++calls & 15) == 0) sink = new Object[] { Long.valueOf(x), new int[table[(int) (x & 7)] + 1] };
    }

    // The call of length leaves no trace, but is not in the loop.
    static long own(long x) {
        x += "constant".length();
        for (int i = 0; i < 90_000; i++) x = (x ^ x >>> 29) * 0x9E3779B97F4A7C15L;
        return x;
    }

    static long alone(long x) { for (int i = 0; i < 200; i++) x = grind(x); return x; }
    static long guarded(long x) { for (int i = 0; i < 200; i++) x = grind(check(x)); return x; }
    static long looping(long x) { for (int i = 0; i < 200; i++) x = grind(skip(x)); return x; }
    static long boxing(long x) { for (int i = 0; i < 200; i++) box(x = grind(x)); return x; }

    static long run(String mode, long x) {
        switch (mode) {
        case "guarded": return guarded(x);
        case "looping": return looping(x);
        case "boxing": return boxing(x);
        case "own": return own(x);
        default: return alone(x);
        }
    }

    public static void main(String[] args) {
        long end = System.nanoTime() + Long.parseLong(args[1]) * 1_000_000_000L;
        while (System.nanoTime() < end) total = run(args[0], total | 1);
    }
}
