// Calls and methods on which HotSpot's compilers decide in known ways. Run it with -Xbatch.
//   Decisions loop   Says "ready" once all is compiled, and runs on.
//   Decisions slow   The same, but all its time then goes to one target of the call in scaleAny.
//   Decisions obey   Says "ready", and again after each command: a letter on its input.
// The test makes Huge.java, whose method `run` has more than 8,000 bytes of bytecode.
public class Decisions {
    static volatile long total;

    abstract static class Shape { abstract int scale(int x); }
    static class Dot extends Shape { int scale(int x) { return x + 1; } }
    static class Line extends Shape { int scale(int x) { return x * 3; } }
    static class Square extends Shape { int scale(int x) { return x ^ 5; } }
    static class Cube extends Shape { int scale(int x) { return x - 7; } }
    static class Slow extends Shape { int scale(int x) { for (int i = 0; i < 900_000; i++) x = x * x + i; return x; } }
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
    static int callsKept(int x) { for (int i = 0; i < 1000; i++) x = kept(x); return x; }

    static void round() {
        total = Huge.run(Causes.callsBig(Causes.dispatch(excluded(callsKept(two(many((int) total)))))));
    }

    static long late(int x) {
        long sum = Causes.tooBigToInline(x); // Too big.
        sum += kept(x); // Forbidden.
        return sum + scaleTwo(x, x);
    }

    static int sign(int x) {
        if (x < 0) // Never, until it is compiled.
            return -1;
        return 1;
    }
    static int signPlusOne(int x) { return sign(x) + 1; }

    // With -XX:-OmitStackTraceInFastThrow, compiled code leaves each of these exceptions to the interpreter.
    static int length(int[] array) { return array.length > 1 ? 2 : 3; }
    static int quotient(int x) { return 7 / x > 1 ? 2 : 3; }
    static void passNull() { try { total += length(null); } catch (NullPointerException e) { total++; } }
    static void passZero() { try { total += quotient(0); } catch (ArithmeticException e) { total++; } }

    static void warmUpChecks() {
        for (int i = 0; i < 10; i++) {
            for (int j = 1; j < 8000; j++) total += length(new int[1]) + quotient(j) + signPlusOne(j);
            for (int j = 0; j < 10; j++) { passNull(); passZero(); }
        }
    }

    static void obey(int command) throws InterruptedException {
        switch (command) {
        case 'z': passZero(); break;
        case 'c': for (int i = 0; i < 20_000; i++) total += late(i); break;
        case 's': total += signPlusOne(-1); break;
        case 'n': for (int i = 0; i < 400; i++) { passNull(); Thread.sleep(1); } break;
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 1000; i++) round();
        if (args[0].equals("obey")) warmUpChecks();
        if (args[0].equals("slow")) java.util.Arrays.fill(shapes, new Slow());
        System.out.println("ready");
        while (args[0].equals("loop")) round();
        while (args[0].equals("slow")) total = many((int) total);
        for (int command; (command = System.in.read()) >= 0; System.out.println("ready")) obey(command);
    }
}
