// ten, thirty and sixty are inlined into one method, and take that much of its time. bystander takes none, but holds
// the only call, so it is the next described position of nearly every instruction. Usage: Shares SECONDS
public class Shares {
    static volatile long total;
    static int calls;

    static long ten(long x) { for (int i = 0; i < 100; i++) { x ^= x >>> 29; x *= 0x9E3779B97F4A7C15L; } return x; }
    static long thirty(long x) { for (int i = 0; i < 300; i++) { x ^= x >>> 29; x *= 0x9E3779B97F4A7C15L; } return x; }
    static long sixty(long x) { for (int i = 0; i < 600; i++) { x ^= x >>> 29; x *= 0x9E3779B97F4A7C15L; } return x; }
    static void bystander() { if ((++calls & 1023) == 0) Thread.yield(); }
    static long step(long x) { x = sixty(thirty(ten(x))); bystander(); return x; }
    static long batch(long x) { for (int i = 0; i < 1000; i++) x = step(x); return x; }

    public static void main(String[] args) {
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000L;
        while (System.nanoTime() < end) total = batch(total | 1);
    }
}
