// See mixed.py.
using System;
using System.Runtime.CompilerServices;
using System.Threading;

class Mixed {
    static readonly object ledger = new object();
    public static volatile object sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void litter() { for (int i = 0; i < 600000; i++) sink = new long[6]; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void doze() { Thread.Sleep(5); sink = null; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void contend() { lock (ledger) sink = null; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void serve() { lock (ledger) litter(); doze(); sink = null; }

    static void Main() {
        new Thread(() => { for (;;) { contend(); Thread.Sleep(1); } }).Start();
        Console.WriteLine("ready");
        for (;;) serve();
    }
}
