import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.security.MessageDigest;
import java.util.concurrent.ThreadFactory;
import java.util.function.LongUnaryOperator;
import java.util.zip.CRC32;

/**
 * Loops whose stacks are known. Usage: Shapes CPU_SECONDS SHAPE...
 *
 * <p>Each shape runs in turn, in a thread named after it. The first prints "ready" once it is under way.
 */
public class Shapes {
    static final byte[] FROM = new byte[1 << 14], TO = new byte[1 << 14];
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static long sink;

    // first, second, third and fourth call each other in that order, and in no other.
    static long fourth(long x) { return x * 31 + 7; }
    static long third(long x) { return fourth(x) + 1; }
    static long second(long x, long a, long b, long c, long d, long e, long f, long g) { return third(x) + g; }
    static long first(long x) { return second(x, 1, 2, 3, 4, 5, 6, 7) + 1; }

    static void chain() {
        for (int i = 0; i < 20000; i++) sink += first(i);
    }

    static long mix(long x) {
        return (((x * 31 + (x >>> 7)) * 37 ^ (x >>> 9)) * 41 - (x >>> 11)) / (x | 3); // The hot line.
    }

    static void inlined() {
        long x = sink;
        for (int i = 0; i < 2000; i++) x = mix(x + i); // The call.
        sink = x;
    }

    static void lambda() {
        LongUnaryOperator step = x -> { inlined(); return x; };
        step.applyAsLong(1);
    }

    static void copies() {
        for (int i = 0; i < 2000; i++) System.arraycopy(FROM, i & 7, TO, 0, 1 + (i * 37 & 4095));
    }

    static void crc() {
        CRC32 crc = new CRC32();
        for (int i = 0; i < 200; i++) crc.update(FROM, 0, 1 + (i * 997 & 8191));
        sink += crc.getValue();
    }

    static void sha() throws Exception {
        MessageDigest digest = MessageDigest.getInstance("SHA-256");
        for (int i = 0; i < 200; i++) digest.update(FROM, 0, 1 + (i * 997 & 1023));
        sink += digest.digest()[0];
    }

    static final LongUnaryOperator[] TARGETS = {
        x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7, x -> x >> 1, x -> x | 9, x -> -x, x -> ~x,
    };

    static void interfaces() {
        for (int i = 0; i < 20000; i++) sink = TARGETS[i & 7].applyAsLong(sink);
    }

    static MethodHandle handle;

    static void handles() throws Throwable {
        if (handle == null) {
            MethodType type = MethodType.methodType(long.class, long.class);
            handle = MethodHandles.lookup().findStatic(Shapes.class, "first", type);
        }
        for (int i = 0; i < 20000; i++) sink += (long) handle.invokeExact((long) i);
    }

    static long fail(int depth) {
        if (depth == 0) throw new IllegalStateException();
        return fail(depth - 1) + 1;
    }

    static void exceptions() {
        for (int i = 0; i < 200; i++) {
            try {
                fail(i & 7);
            } catch (IllegalStateException expected) {
                sink++;
            }
        }
    }

    static final Object[] KEPT = new Object[1 << 16];

    static void garbage() {
        for (int i = 0; i < 20000; i++) KEPT[(int) (sink++ * 40503 & 0xffff)] = new long[i & 31];
    }

    // In shapes_jni.c. Both call back calledBack; the second through code that has no unwind data.
    static native void throughC();
    static native void throughOpaqueCode();

    static void calledBack() { chain(); }

    static void deep(int depth) {
        if (depth > 0) {
            deep(depth - 1);
        } else {
            Thread.yield();
            for (int i = 0; i < 100; i++) chain();
        }
    }

    static void virtual() throws Exception {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        Object factory = Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        Thread thread = ((ThreadFactory) factory).newThread(() -> deep(40));
        thread.start();
        thread.join();
    }

    static class Base { long value() { return 1; } }
    static class Derived extends Base { @Override long value() { return 2; } }
    static Base base = new Base();

    static void below(boolean last) throws Exception {
        if (!last) return;
        Class.forName("Shapes$Derived"); // Invalidates the compiled code of the caller, while it is on the stack.
        for (int i = 0; i < 3000; i++) chain();
    }

    static void above(boolean last) throws Exception {
        sink += base.value();
        below(last);
    }

    static void deoptimized() throws Exception {
        for (int i = 0; i < 200000; i++) above(false);
        above(true);
    }

    static void runOnce(String shape) throws Throwable {
        switch (shape) {
            case "chain": chain(); break;
            case "lambda": lambda(); break;
            case "copies": copies(); break;
            case "crc": crc(); break;
            case "sha": sha(); break;
            case "interfaces": interfaces(); break;
            case "handles": handles(); break;
            case "exceptions": exceptions(); break;
            case "garbage": garbage(); break;
            case "jni": throughC(); break;
            case "opaque": throughOpaqueCode(); break;
            case "virtual": virtual(); break;
            case "deoptimized": deoptimized(); break;
            default: throw new IllegalArgumentException(shape);
        }
    }

    static long cpuNanos(String shape) {
        if (!shape.equals("virtual")) return THREADS.getCurrentThreadCpuTime();
        // A virtual thread's time is its carrier's.
        long sum = 0;
        for (long id : THREADS.getAllThreadIds()) sum += Math.max(0, THREADS.getThreadCpuTime(id));
        return sum;
    }

    static void run(String shape, double seconds, boolean announce) {
        try {
            long end = cpuNanos(shape) + (long) (seconds * 1e9);
            runOnce(shape);
            if (announce) System.out.println("ready");
            while (cpuNanos(shape) < end) runOnce(shape);
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    public static void main(String[] args) throws Exception {
        if (System.getProperty("jni") != null) System.load(System.getProperty("jni"));
        for (int i = 1; i < args.length; i++) {
            String shape = args[i];
            boolean announce = i == 1;
            Thread thread = new Thread(() -> run(shape, Double.parseDouble(args[0]), announce));
            thread.setName("the thread that runs " + shape + (shape.equals("lambda") ? " \u03bb\ud83d\ude00" : ""));
            thread.start();
            thread.join();
        }
    }
}
