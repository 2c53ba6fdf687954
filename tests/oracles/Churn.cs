// .NET's counterpart of churn.c: via_K calls only dynamic methods named kindK_genN, which are
// compiled and collected over and over, so that their addresses are reused.
// Run: dotnet Churn.exe SECONDS, of CPU time.
using System;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

class Churn {
    const int Calls = 100, Rounds = 20000;
    static int sink;

    [DllImport("libc")]
    static extern long clock();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void via_0(Func<int, int> f) { for (int i = 0; i < Calls; i++) sink ^= f(i); }
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void via_1(Func<int, int> f) { for (int i = 0; i < Calls; i++) sink ^= f(i); }
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void via_2(Func<int, int> f) { for (int i = 0; i < Calls; i++) sink ^= f(i); }

    // for (i = 0; i < Rounds; i++) x = x * FACTOR + i, with one to three such steps in a round.
    static Func<int, int> Compile(int kind, int generation) {
        var method = new DynamicMethod("kind" + kind + "_gen" + generation, typeof(int), new[] { typeof(int) });
        var il = method.GetILGenerator();
        var loop = il.DefineLabel();
        il.DeclareLocal(typeof(int));
        il.MarkLabel(loop);
        il.Emit(OpCodes.Ldarg_0);
        for (int step = 0; step <= generation / 7 % 3; step++) {
            il.Emit(OpCodes.Ldc_I4, 1001 + 2 * generation);
            il.Emit(OpCodes.Mul);
            il.Emit(OpCodes.Ldloc_0);
            il.Emit(OpCodes.Add);
        }
        il.Emit(OpCodes.Starg_S, (byte)0);
        foreach (var op in new[] { OpCodes.Ldloc_0, OpCodes.Ldc_I4_1, OpCodes.Add, OpCodes.Dup, OpCodes.Stloc_0 })
            il.Emit(op);
        il.Emit(OpCodes.Ldc_I4, Rounds);
        il.Emit(OpCodes.Blt, loop);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ret);
        return (Func<int, int>)method.CreateDelegate(typeof(Func<int, int>));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Run(int generation) {
        var f = Compile(generation % 3, generation);
        if (generation % 3 == 0) via_0(f);
        else if (generation % 3 == 1) via_1(f);
        else via_2(f);
    }

    static void Main(string[] args) {
        long end = 1000000L * int.Parse(args[0]);
        Console.WriteLine("ready");
        for (int generation = 0; clock() < end; generation++) {
            Run(generation);
            if (generation % 2 == 0) {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
    }
}
