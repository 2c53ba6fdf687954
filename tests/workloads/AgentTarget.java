/** Gets one method compiled, with another inlined into it, and then idles until its input ends. */
public class AgentTarget {
    static long sink;

    static long inner(long x) {
        return x * 31 ^ (x >>> 7); // inlined
    }

    static long outer(long x, int rounds) {
        for (int i = 0; i < rounds; i++) x = inner(x) + i; // loop
        return x;
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 30000; i++) sink += outer(i, 20);
        System.out.println("compiled");
        System.in.read();
    }
}
