// Calls and methods on which HotSpot's compilers decide in known ways. Run it with -Xbatch.
//   Decisions loop   Says "ready" once all is compiled, and runs on.
//   Decisions once   Says "ready" at once, and waits for a line. Then it has all compiled, and fails some checks.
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
    static int many(int x) { for (int i = 0; i < 1000; i++) x = scaleAny(i, x); return x; }
    static int two(int x) { for (int i = 0; i < 1000; i++) x = scaleTwo(i, x); return x; }

    // The test forbids the first to be compiled, and the second to be inlined.
    static int excluded(int x) { for (int i = 0; i < 200; i++) x = x * 31 + i; return x; }
    static int kept(int x) { return x * 31 + (x >>> 3); }
    static int callsKept(int x) {
        for (int i = 0; i < 1000; i++)
            x = kept(x); // Small enough.
        return x;
    }

    static void round() {
        total = Huge.run(Causes.callsBig(Causes.dispatch(excluded(callsKept(two(many((int) total)))))));
    }

    static int sign(int x) {
        if (x < 0) // Never, until it is compiled.
            return -1;
        return 1;
    }
    static int signs(int x) { return sign(x) + 1; }

    // With -XX:-OmitStackTraceInFastThrow, each of these exceptions is thrown by the interpreter.
    static int length(int[] array) {
        return array.length; // Null now and then.
    }
    static void passNulls(int count) {
        for (int i = 0; i < count; i++) {
            try { total += length(null); } catch (NullPointerException e) { total++; }
        }
    }

    static void warmUp() { for (int i = 0; i < 2000; i++) round(); }

    public static void main(String[] args) throws Exception {
        boolean loops = args[0].equals("loop");
        if (loops) warmUp();
        System.out.println("ready");
        while (loops) round();

        System.in.read();
        warmUp();
        for (int i = 0; i < 30_000; i++) total += signs(i) + length(new int[1]);
        total += signs(-1); // The surprise.
        passNulls(3000);
        System.out.println("done");
        System.in.read();
    }
}
