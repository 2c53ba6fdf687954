// Two methods of one name, the first with three times the work. It runs until it is stopped.
using System;
using System.Runtime.CompilerServices;

class Overloads {
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Parse(string text) {
        long x = text.Length;
        for (int i = 0; i < 9000; i++) x = x * 31 ^ x >> 7;
        return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Parse(byte[] bytes, Version version) {
        long x = bytes.Length;
        for (int i = 0; i < 3000; i++) x = x * 31 ^ x >> 7;
        return x;
    }

    static void Main() {
        var bytes = new byte[1];
        Console.WriteLine("ready");
        for (;;) Parse(Parse(bytes, null) == 0 ? "x" : "y");
    }
}
