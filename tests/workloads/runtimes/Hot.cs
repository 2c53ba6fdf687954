// For Mono and .NET: Hot SECONDS [library], of CPU time. With "library", the time goes to sorting.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Demo {
    class Hot {
        [DllImport("libc")]
        static extern long clock();

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        static long mix(long x, int i) { return (x * 31 + i) % 1000003; }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static long crunch(long x) {
            for (int i = 0; i < 200000; i++) x = mix(x, i); // The hot line.
            return x;
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void sort(int[] numbers) {
            for (int i = 0; i < numbers.Length; i++) numbers[i] = i * 7919 % 10007;
            Array.Sort(numbers);
        }

        static void Main(string[] args) {
            var numbers = new int[10000];
            long end = clock() + (long)(1e6 * double.Parse(args[0], System.Globalization.CultureInfo.InvariantCulture));
            Console.WriteLine("ready");
            while (clock() < end) {
                if (args.Length > 1) sort(numbers);
                else crunch(1);
            }
        }
    }
}
