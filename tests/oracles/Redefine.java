import java.io.InputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Random;

/**
 * via_K calls only methods named kindK, while an agent replaces their classes over and over. The JVM frees the old
 * methods without a collection, and gives their memory to others of the same shape.
 *
 * <p>A class is retransformed, which leaves equivalent old methods running, or redefined with another constant,
 * which leaves obsolete ones. Loop.forever is never left, so it runs on in its first version.
 *
 * <p>Run: java -javaagent:JAR -cp OUT Redefine SECONDS PAUSE_MS, where the manifest of JAR has Premain-Class: Redefine,
 * Can-Redefine-Classes: true and Can-Retransform-Classes: true.
 */
public class Redefine {
    static class K0 {
        static long kind0(long x) { for (int i = 0; i < 2000; i++) x = x * 31 + (x >>> 7); return x + "=A=".length(); }
    }

    static class K1 {
        static long kind1(long x) { for (int i = 0; i < 2000; i++) x = x * 37 ^ (x >>> 9); return x + "=A=".length(); }
    }

    static class K2 {
        static long kind2(long x) { for (int i = 0; i < 2000; i++) x = x * 41 - (x >>> 3); return x + "=A=".length(); }
    }

    static class Loop {
        static void forever(long end) {
            while (System.nanoTime() < end) {
                via_0();
                via_1();
                via_2();
                sink += "=A=".length();
            }
        }
    }

    static Instrumentation agent;
    static long sink;

    static void via_0() { for (int i = 0; i < 20; i++) sink += K0.kind0(i); }
    static void via_1() { for (int i = 0; i < 20; i++) sink += K1.kind1(i); }
    static void via_2() { for (int i = 0; i < 20; i++) sink += K2.kind2(i); }

    static byte[] version(Class<?> type, char letter) throws Exception {
        try (InputStream in = Redefine.class.getResourceAsStream(type.getName() + ".class")) {
            byte[] bytes = new byte[65536];
            int size = 0;
            for (int n; (n = in.read(bytes, size, bytes.length - size)) > 0; ) size += n;
            bytes[new String(bytes, 0, size, StandardCharsets.ISO_8859_1).indexOf("=A=") + 1] = (byte) letter;
            return Arrays.copyOf(bytes, size);
        }
    }

    static void replaceClasses(long pauseMs) {
        Class<?>[] types = { K0.class, K1.class, K2.class, Loop.class };
        try {
            for (Random random = new Random(1); ; Thread.sleep(pauseMs)) {
                Class<?> type = types[random.nextInt(types.length)];
                if (random.nextBoolean()) agent.retransformClasses(type);
                else agent.redefineClasses(new ClassDefinition(type, version(type, (char) ('A' + random.nextInt(3)))));
            }
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    public static void premain(String options, Instrumentation instrumentation) { agent = instrumentation; }

    public static void main(String[] args) {
        Thread replacer = new Thread(() -> replaceClasses(Long.parseLong(args[1])), "agent");
        replacer.setDaemon(true);
        replacer.start();
        Loop.forever(System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9));
    }
}
