// Calls and methods on which HotSpot's compilers decide in known ways. Usage: Decisions SECONDS
// The test makes Huge.java, whose method `run` has more than 8,000 bytes of bytecode.
public class Decisions {
    static volatile long total;

    abstract static class Shape { abstract int scale(int x); }
    static class Dot extends Shape { int scale(int x) { return x + 1; } }
    static class Line extends Shape { int scale(int x) { return x * 3; } }
    static class Square extends Shape { int scale(int x) { return x ^ 5; } }
    static class Cube extends Shape { int scale(int x) { return x - 7; } }
    static final Shape[] shapes = { new Dot(), new Line(), new Square(), new Cube() };

    static int scaleAny(int i, int x) {
        return shapes[i & 3].scale(x); // Four classes.
    }
    static int scaleTwo(int i, int x) {
        return shapes[i & 1].scale(x); // Two, which C2 inlines.
    }
    static int many(int x) { for (int i = 0; i < 2000; i++) x = scaleAny(i, x); return x; }
    static int two(int x) { for (int i = 0; i < 2000; i++) x = scaleTwo(i, x); return x; }

    // The test forbids these to be compiled, and to be inlined.
    static int excluded(int x) { for (int i = 0; i < 300; i++) x = x * 31 + i; return x; }
    static int kept(int x) { for (int i = 0; i < 2000; i++) x = x * 31 + (x >>> 3); return x; }

    static long round(int x) {
        return Huge.run(excluded(
            kept(two(many(x)))));
    }

    public static void main(String[] args) {
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000L;
        while (System.nanoTime() < end) total = round((int) total);
    }
}
