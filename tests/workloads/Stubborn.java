// Hot code that is hard to have compiled again. Usage: Stubborn [PHASE...]. Each line of input begins the next phase.
//   loop    A method that never returns, so that its thread is in code that was entered in the loop.
//   lambda  A method of a hidden class, into which the work is inlined.
//   early   A method that was compiled at the start, and has been idle since.
//   init    The initializer of a class, which never ends.
// As a Java agent, it prints a line whenever a class of this program is transformed again.
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.function.LongUnaryOperator;

public class Stubborn {
    static volatile int phase;
    static volatile long total;

    static long inLoop(long x) { for (int i = 0; i < 500; i++) x = (x ^ x >>> 29) * 0x9E3779B97F4A7C15L; return x; }
    static long inLambda(long x) { for (int i = 0; i < 500; i++) x = (x ^ x >>> 29) * 0x9E3779B97F4A7C15L; return x; }
    static long inEarly(long x) { for (int i = 0; i < 500; i++) x = (x ^ x >>> 29) * 0x9E3779B97F4A7C15L; return x; }

    static void loop(int now) { while (phase == now) total = inLoop(total | 1); }
    static long early(long x) { return inEarly(x) + 1; }
    static void repeat(int now, LongUnaryOperator work) { while (phase == now) total = work.applyAsLong(total | 1); }

    static class Unready {
        static { while (phase == 0) { long x = total | 1; for (int i = 0; i < 500; i++) x *= x ^ i; total = x; } }
    }

    public static void premain(String options, Instrumentation instrumentation) {
        instrumentation.addTransformer(new ClassFileTransformer() {
            public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain,
                                    byte[] bytes) {
                if (old != null) System.out.println("transformed " + name);
                return null;
            }
        }, true);
    }

    public static void main(String[] phases) throws Exception {
        LongUnaryOperator lambda = Stubborn::inLambda;
        for (int i = 0; i < 30_000; i++) total = early(lambda.applyAsLong(total | 1));
        Thread worker = new Thread(() -> {
            for (int now = 0; now < phases.length; now++) {
                if (phases[now].equals("loop")) loop(now);
                else if (phases[now].equals("init")) new Unready();
                else repeat(now, phases[now].equals("lambda") ? lambda : Stubborn::early);
            }
        }, "worker");
        worker.start();
        System.out.println("ready");
        for (int c; (c = System.in.read()) >= 0;) if (c == '\n') phase++;
    }
}
